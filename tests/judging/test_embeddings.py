"""Embeddings from a stand-in server: stored once, erased with their items, and read by correctors and classifiers."""

import json

import numpy as np
import pytest

from annotation.accidents import erasure
from certification.models import Look
from certification.options import Humans
from judging import actions, connections, embeddings, labellers, predictions
from judging.models import Embedding
from judging.providers.base import CallError
from judging.providers.embeddings import MOST_TOKENS, POOLING, embed_here
from projects import jobs, panels
from projects.errors import Conflict, Invalid
from tests.certification.studies import Lab
from tests.certification.test_correction import one_answer
from tests.fake_model import Fail, FakeModel
from tests.judging.helpers import connect, run, version_of

pytestmark = pytest.mark.django_db


@pytest.fixture
def server():
    with FakeModel() as model:
        yield model


@pytest.fixture
def lab(server):
    rows = one_answer(120)
    for row in rows:
        row["text"] += " good" if row["truth"] == "pos" else " bad"
    lab = Lab.of(rows, sections=[Humans(audit_rate=0)])
    lab.embedder = connect(lab.project, server, "embeddings", name="vectors")
    panels.change(lab.host, "embeddings", {"connection": "vectors"})
    return lab


def texts_of(lab):
    return [(item.pk, item.fields["text"]) for item in lab.project.items.order_by("position")]


def test_each_text_is_asked_for_once_and_a_refused_one_gets_zeros(lab, server):
    server.answer = lambda call: Fail(400, "too long") if "review 2 bad" in call.body["input"] else "A"
    items = texts_of(lab)[:4]
    for _ in range(2):
        assert embeddings.fill(lab.project, lab.embedder, items)
    assert len(server.calls) == 1 + 4
    expected = np.array([[0, 1, 1], [1, 0, 1], [0, 0, 0], [1, 0, 1]]) / np.sqrt(2)
    assert embeddings.stored(lab.embedder, items) == pytest.approx(expected, abs=1e-3)
    assert lab.project.calls.filter(account="embeddings").count() == 5


@pytest.mark.django_db(transaction=True)
def test_an_erased_item_loses_its_vector_and_gets_no_new_one(lab):
    items = texts_of(lab)[:3]
    embeddings.fill(lab.project, lab.embedder, items)
    jobs.run_now(erasure.erase(lab.host, ["r0"]))
    embeddings.fill(lab.host.project, lab.embedder, items)
    assert sorted(Embedding.objects.values_list("item__external_id", flat=True)) == ["r1", "r2"]


def test_a_corrector_waits_for_a_failing_server_and_then_reads_its_vectors(lab, server):
    server.answer = lambda call: Fail(404, "no such model")
    lab.contract(error=0.2)
    assert "could not be embedded" in str(lab.finish())
    server.answer = lambda call: "A"
    lab.advance()
    assert lab.finish()["status"] == "met"
    assert Look.objects.get(outcome="passed").plan["corrector"]["reads"] == ["words", "embeddings"]


def test_a_trained_labeller_reads_them_and_keeps_its_model_from_being_removed(lab):
    assert "embeddings" not in version_of(lab.host.project, "trained", name="words").settings
    labeller = version_of(lab.host.project, "trained", embeddings=True).labeller
    lab.import_labels([f"r{number}" for number in range(30)])
    version = actions.train(labeller, lab.scheme)
    assert run(version).answered == Embedding.objects.count() == 120
    assert predictions.values_at(version, [100, 101]) == {100: "neg", 101: "pos"}
    with pytest.raises(Invalid, match="reads embeddings"):
        panels.change(lab.host, "embeddings", {"connection": ""})
    with pytest.raises(Conflict, match="takes its embeddings"):
        connections.delete(lab.embedder)
    connections.save_connection(lab.project, "vectors", model="another")
    assert labellers.outdated(version)


def test_only_an_embedding_model_can_be_chosen_and_it_gives_no_labels(lab, server, tmp_path):
    connect(lab.project, server, name="chat")
    with pytest.raises(Invalid, match="not to an embedding model"):
        panels.change(lab.host, "embeddings", {"connection": "chat"})
    with pytest.raises(Invalid, match="needs a connection to a decision model"):
        version_of(lab.project, "decision", lab.embedder)
    with pytest.raises(CallError, match=r"tokenizer\.json|not installed"):
        embed_here(str(tmp_path), ["a text"])


def tiny_encoder(folder, vectors):
    """A model whose output for a token is that token's row of `vectors`. Token 0 pads."""
    onnx, _, _ = map(pytest.importorskip, ("onnx", "onnxruntime", "tokenizers"))
    make, kinds = onnx.helper, onnx.TensorProto
    graph = make.make_graph(
        [make.make_node("Gather", ["vectors", "input_ids"], ["tokens"])],
        "tiny",
        [make.make_tensor_value_info("input_ids", kinds.INT64, ["texts", "length"])],
        [make.make_tensor_value_info("tokens", kinds.FLOAT, ["texts", "length", 2])],
        [onnx.numpy_helper.from_array(np.float32(vectors), "vectors")],
    )
    model = make.make_model(graph, ir_version=8, opset_imports=[make.make_opsetid("", 13)])
    onnx.save(model, folder / "model.onnx")
    words = {"type": "WordLevel", "vocab": {"?": 0, "good": 1, "bad": 2}, "unk_token": "?"}
    tokenizer = {"version": "1.0", "model": words, "pre_tokenizer": {"type": "Whitespace"}}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))


@pytest.mark.parametrize(
    ("first_token", "expected"),
    [(False, [[0.25, 0.75], [1, 0], [0, 1]]), (True, [[1, 0], [1, 0], [0, 1]])],
)
def test_a_model_in_a_folder_pools_each_texts_own_tokens(tmp_path, first_token, expected):
    tiny_encoder(tmp_path, [[9, 9], [1, 0], [0, 1]])
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / POOLING).write_text(json.dumps({"pooling_mode_cls_token": first_token}))
    texts = ["good bad bad bad", "good", "bad " * MOST_TOKENS + "good"]
    assert embed_here(str(tmp_path), texts * 7) == pytest.approx(np.array(expected * 7))
