import pytest

import plait

A2 = "atlas-800t-a2"
# On it, 25 MB from one rank to another take 1 ms.
FLAT = {"product": "ideal", "servers": 8, "network": {"latency": 0}}
STEP = {
    "ranks": 2,
    "steps": [{"compute": "3ms"}, {"op": "allreduce", "bytes": "25MB", "algo": "ring"}],
}
CONFIGURATION = {
    "model_type": "llama",
    "num_hidden_layers": 4,
    "hidden_size": 1024,
    "intermediate_size": 4096,
    "num_attention_heads": 8,
    "vocab_size": 4096,
}


def test_a_step_takes_the_time_of_its_closed_form():
    result = plait.replay(STEP, FLAT)
    assert result.step_ms == pytest.approx(3 + 1)
    assert result.breakdown_ms["compute"] == pytest.approx(3)
    assert (result.workload, result.topology, result.fits) == ("workload", "topology", None)
    assert plait.replay(STEP, FLAT, data=8).step_ms == pytest.approx(3 + 2 * 7 / 8)


def test_a_list_gives_a_list_with_ratios(tmp_path):
    slow = {**FLAT, "faults": [{"npu": 1, "compute_factor": 0.5}]}
    results = plait.replay(STEP, [FLAT, slow], report=tmp_path / "page.html")
    assert [result.ratio for result in results] == pytest.approx([1, 7 / 4])
    assert "Where the time goes" in (tmp_path / "page.html").read_text()


def test_several_workloads_take_their_own_ranks():
    slow = {**FLAT, "faults": [{"npu": 7, "compute_factor": 0.5}]}
    results = plait.replay([STEP, STEP], slow, ranks=[range(6, 8), "0-1"])
    assert [result.alone_ms for result in results] == pytest.approx([7, 4])


def test_errors_and_warnings_are_those_of_python():
    with pytest.raises(plait.InputError, match=r"^workload:1: unknown key 'comptue'"):
        plait.replay({"ranks": 1, "steps": [{"comptue": "1ms"}]}, FLAT)
    with pytest.raises(plait.JobFailure, match="went down"):
        plait.replay(STEP, {**FLAT, "faults": [{"npu": 0, "down_at": "1ms"}]})
    with pytest.raises(plait.InputError, match="data must be a whole number"):
        plait.replay(STEP, FLAT, data=0)
    with pytest.warns(UserWarning, match="exchange nothing"):
        plait.replay({"ranks": 1, "steps": [{"compute": "1ms"}]}, FLAT, data=2)


def test_the_flags_of_a_plan_replay_to_its_time(tmp_path):
    layouts = plait.plan(CONFIGURATION, A2, sequence=512, global_batch=16, top=2)
    assert len(layouts) == 2
    best = layouts[0]
    assert best.step_ms <= layouts[1].step_ms
    assert best.tensor * best.context * best.data * best.pipeline == 8
    (tmp_path / "flags").write_text(best.flags)
    assert plait.replay(tmp_path / "flags", A2).step_ms == pytest.approx(best.step_ms)
