"""`potato`, with workers that are killed at an exact place: python dying.py TITLE STEP ARGUMENTS...

Each job whose title holds TITLE gets kill -9, with the rest of its worker, just before its STEPth commit.
"""

import os
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[2])
    os.environ["DJANGO_SETTINGS_MODULE"] = "potato_site.settings"
    import django

    django.setup()
    from potato_site.cli import main
    from projects.jobs import Run

    title, fatal, step, steps = sys.argv.pop(1), int(sys.argv.pop(1)), Run.step, []

    @contextmanager
    def dying_step(run):
        with step(run):
            yield
            if title in run.job.title:
                steps.append(run)
                if len(steps) == fatal:
                    os.killpg(0, signal.SIGKILL)

    Run.step = dying_step
    os.setsid()  # a group of its own, so that the kill reaches nothing else
    main()
