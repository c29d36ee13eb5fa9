"""The RadGraph adapter, against a stand-in with the interface of radgraph 0.1.18."""

import sys
from types import SimpleNamespace

import pytest

from wetread.errors import WetreadError
from wetread.metrics.learned import NotComputedError, compute_radgraph_f1


@pytest.mark.slow
@pytest.mark.parametrize(("device", "device_index"), [("cpu", -1), ("cuda", 0), ("cuda:1", 1)])
def test_radgraph_calls_package_silently(monkeypatch, capsys, device, device_index):
    def create_scorer(**options):
        assert options == {"reward_level": "partial", "model_type": "radgraph-xl", "cuda": device_index}
        print("Using device")
        return lambda refs, hyps: (
            0,
            [len(hyp) / len(ref) for hyp, ref in zip(hyps, refs, strict=True)],
            [],
            [],
        )

    monkeypatch.setitem(sys.modules, "radgraph", SimpleNamespace(F1RadGraph=create_scorer))
    score = compute_radgraph_f1(["ab", " "], ["abcd", "a"], device=device)
    assert (score.model, score.values.tolist(), capsys.readouterr().out) == ("radgraph-xl", [0.5, 0], "")


@pytest.mark.slow
def test_radgraph_unavailable_is_not_computed(monkeypatch):
    def fail_download(**options):
        raise Exception("Cannot download the file\nTraceback")

    monkeypatch.setitem(sys.modules, "radgraph", SimpleNamespace(F1RadGraph=fail_download))
    with pytest.raises(NotComputedError, match=r"^radgraph-xl: .* Cannot download the file$"):
        compute_radgraph_f1(["a"], ["a"])
    monkeypatch.setitem(sys.modules, "radgraph", None)
    with pytest.raises(NotComputedError, match='needs the "radgraph" extra'):
        compute_radgraph_f1(["a"], ["a"])
    with pytest.raises(WetreadError, match='no model "bert"'):
        compute_radgraph_f1(["a"], ["a"], "bert")
