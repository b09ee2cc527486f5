from judging import labellers, runs
from judging.connections import save_connection
from judging.models import ModelRun
from projects import jobs

KEY = "sk-test-0123456789"
PROTOCOLS = ("openai", "anthropic", "ollama")


def connect(project, server, provider="vllm", name="fake", **fields):
    fields = {"model": "fake", "api_key": KEY, **fields}
    return save_connection(project, name, provider=provider, base_url=server.url, **fields)


def version_of(project, kind="llm", connection=None, name="model", rubric="", **settings):
    labeller = labellers.define(project, name, kind, settings=settings, connection=connection, rubric=rubric)
    return labellers.current_version(labeller, project.schemes.first())


def run(version, **options):
    """Start a run and see it through here. Returns it as it then is, or None if there was nothing to do."""
    started = runs.start(version, **options)
    if started:
        jobs.run_now(started.job)
    version.refresh_from_db()
    return started and ModelRun.objects.select_related("job").get(pk=started.pk)


def results(version):
    return list(version.predictions.order_by("position"))
