"""Operators on one NPU against the same on the CPU. They run in pytest's own process, which the
plugin gives a virtual CANN."""

import io

import pytest
import torch
import torch_npu
from torch import nn
from torch.nn import functional
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint


def numbers(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def on_both(program):
    assert_close(program("npu"), program("cpu"), check_device=False, rtol=1e-4, atol=1e-5)


def write_through_views(x):
    x[1:, ::2] += 1
    x.t()[0].mul_(3)
    x[x > 1] = 0
    x[torch.tensor([0, 2])] = 7
    return x


def grow_out(x):
    return torch.add(x, 1, out=x.new_empty(0)), torch.cat([x, x], out=x.new_ones(3).resize_(0))


EXPRESSIONS = {
    "views": write_through_views,
    "out": grow_out,
    "scalars": lambda x: (2 - x, x % 0.3, 2**x, x * torch.tensor(2.0), x.sum().item()),
    "shapes that depend on data": lambda x: (x[x > 0], (x > 0).nonzero(), x.round().unique()),
    "several results": lambda x: (*x.topk(2), *x.max(0), *x.sort(), *torch.var_mean(x)),
    "casts": lambda x: (x.half(), x.bfloat16().t().float(), x.long(), x.t().to("cpu", torch.half)),
    "factories": lambda x: (torch.arange(5, device=x.device), torch.eye(3, device=x.device)),
    "lists": lambda x: torch._foreach_norm(torch._foreach_mul(list(x), 2)),
    "empty": lambda x: (x[:0] + 1, x[:0].sum()),
    "complex": lambda x: torch.view_as_real(torch.polar(x.abs(), x).conj() * 2),
    "growing": lambda x: x.flatten().clone().resize_(100)[:24] + 1,
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_expression(name):
    on_both(lambda device: EXPRESSIONS[name](numbers(4, 6).to(device)))


class Recurrent(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.layers = kind(8, 8, 2, bidirectional=True)

    def forward(self, x):
        return self.layers(x)[0]


MODULES = {
    "convolution": lambda: nn.Sequential(
        nn.Conv1d(6, 4, 3), nn.BatchNorm1d(4), nn.ReLU(), nn.MaxPool1d(2)
    ),
    "transformer": lambda: nn.TransformerEncoderLayer(8, 2, 16, dropout=0, activation="gelu"),
    "lstm": lambda: Recurrent(nn.LSTM),
    "gru": lambda: Recurrent(nn.GRU),
}


@pytest.mark.parametrize("name", MODULES)
def test_module_has_the_cpus_gradients_and_state(name):
    def program(device):
        torch.manual_seed(0)
        module = MODULES[name]().to(device)
        result = module(numbers(4, 6, 8).to(device))
        (result * numbers(*result.shape, seed=1).to(device)).sum().backward()
        return result, [each.grad for each in module.parameters()], module.state_dict()

    on_both(program)


@pytest.mark.parametrize("option", [{}, {"foreach": True}, {"fused": True}], ids=str)
def test_optimiser_with_clipping(option):
    def program(device):
        weight = numbers(5, 3).to(device).requires_grad_()
        optimizer = torch.optim.AdamW([weight], lr=0.1, **option)
        for _ in range(3):
            optimizer.zero_grad()
            functional.cross_entropy(weight, torch.arange(5, device=device) % 3).backward()
            nn.utils.clip_grad_norm_([weight], 0.1)
            optimizer.step()
        return weight

    on_both(program)


def test_autocast_uses_sixteen_bits():
    a, b = numbers(8, 8), numbers(8, 8, seed=1)
    with torch.autocast("npu", torch.bfloat16):
        product = a.npu() @ b.npu()
    assert_close(product.cpu(), a.bfloat16() @ b.bfloat16(), rtol=0, atol=0)


@pytest.mark.parametrize("make", [torch.amp.GradScaler, torch_npu.npu.amp.GradScaler])
def test_scaler_skips_a_step_that_overflows(make):
    scaler = make("npu", init_scale=4.0) if make is torch.amp.GradScaler else make(init_scale=4.0)
    weight = torch.ones(2, device="npu", requires_grad=True)
    optimizer = torch.optim.SGD([weight], lr=0.25)
    for slope in (torch.inf, 1.0):
        optimizer.zero_grad()
        scaler.scale((weight * slope).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
    assert (weight.tolist(), scaler.get_scale()) == ([0.75, 0.75], 2)


def test_random_numbers_follow_the_npus_generator_alone():
    def draw():
        return functional.dropout(torch.rand(64, device="npu")).tolist()

    torch.manual_seed(1)
    cpu_state = torch.get_rng_state()
    first, state, second = draw(), torch.npu.get_rng_state(), draw()
    assert first != second
    assert torch.equal(torch.get_rng_state(), cpu_state)
    torch.npu.set_rng_state(state)
    assert draw() == second
    torch.manual_seed(1)
    assert draw() == first


def test_own_generator_gives_the_distribution():
    own = torch.Generator("npu")
    samples = [torch.randn(40_000, device="npu", generator=own.manual_seed(3)) for _ in range(2)]
    assert torch.equal(*samples)
    assert [each.item() for each in torch.std_mean(samples[0])] == pytest.approx([1, 0], abs=0.02)


def test_checkpointing_repeats_the_dropout():
    x = torch.ones(64, device="npu", requires_grad=True)
    y = checkpoint(functional.dropout, x, use_reentrant=False)
    y.sum().backward()
    assert torch.equal(x.grad, y.detach())


def test_saved_tensor_returns_to_the_npu():
    file = io.BytesIO()
    torch.save(numbers(3, 4).npu().t(), file)
    file.seek(0)
    loaded = torch.load(file)
    assert loaded.is_npu
    assert_close(loaded.cpu(), numbers(3, 4).t())


def test_printing():
    assert str(torch.tensor([1.5, 2.0]).npu()) == "tensor([1.5000, 2.0000], device='npu:0')"


def test_pinned_copies_and_a_side_stream_keep_their_order():
    side = torch.npu.Stream()
    with torch.npu.stream(side):
        doubled = numbers(100).pin_memory().to("npu", non_blocking=True) * 2
    torch.npu.current_stream().wait_stream(side)
    back = (doubled + 1).to("cpu", non_blocking=True)
    torch.npu.synchronize()
    assert_close(back, numbers(100) * 2 + 1)


def test_copy_to_another_npu():
    assert_close((numbers(3, 4).npu().t().to("npu:1") + 1).cpu(), numbers(3, 4).t() + 1)


def test_memory_statistics_count_results():
    x = torch.ones(2**20, device="npu")
    before = torch.npu.memory_allocated()
    y = x + 1
    assert torch.npu.memory_allocated() - before == pytest.approx(y.nbytes, abs=1024)
    assert torch.npu.get_device_properties(0).total_memory == 64 * 2**30


def microseconds(work):
    start, end = (torch.npu.Event(enable_timing=True) for _ in range(2))
    torch.npu.synchronize()
    start.record()
    work()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) * 1e3


def test_times_come_from_the_products_rates():
    """An A2 has 52 TFLOPS in fp32 and 880 GB/s, and an operator costs 15 us and then 1.4 us.

    A product hides 0.39 of the time of its reads and writes.
    """
    x = torch.ones(1024, 1024, device="npu")
    traffic = 3 * x.nbytes / 880e3
    arithmetic = 2 * 1024**3 / 52e6
    assert microseconds(lambda: x @ x) == pytest.approx(16.4 + arithmetic + 0.61 * traffic, abs=0.1)
    assert microseconds(lambda: x + x) == pytest.approx(16.4 + traffic, abs=0.1)


def test_graph_runs_its_operators_at_each_replay_only():
    x, total = torch.zeros(3, device="npu"), torch.zeros(3, device="npu")
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        squares = x * x
        total += squares
    for value in (2, 3):
        x.fill_(value)
        graph.replay()
    assert (squares.tolist(), total.tolist()) == ([9] * 3, [13] * 3)


def test_graph_captures_a_division_of_integers():
    x = torch.tensor([1, 2, 5]).npu()
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        quotients = torch.full_like(x, 10) // x
    graph.replay()
    assert quotients.tolist() == [10, 5, 2]


def test_torch_compile_sees_the_program_and_not_the_kernels():
    graphs = []

    def program(x):
        return (x + 1).nonzero().sum().item() * x

    compiled = torch.compile(program, backend=lambda graph, _: graphs.append(graph) or graph)
    assert compiled(torch.ones(3, device="npu")).tolist() == [3, 3, 3]
    assert "plait_torch_npu" not in str([n.stack_trace for g in graphs for n in g.graph.nodes])


def test_mixed_devices_are_refused_as_on_an_npu():
    with pytest.raises(RuntimeError, match="same device, but aten::add found npu and cpu"):
        torch.ones(2, device="npu") + torch.ones(2)


def test_unserved_operator_raises_by_name():
    with pytest.raises(NotImplementedError, match="does not serve npu::npu_dynamic_quant"):
        torch_npu.npu_dynamic_quant(torch.ones(2, 2, device="npu", dtype=torch.half))
