"""torch_npu's fused operators against their formulas on the CPU, where autograd gives the
gradients."""

import pytest
import torch
import torch_npu
from torch.nn import functional
from torch.testing import assert_close

HEADS, KEY_HEADS, WIDTH, SCALE = 4, 2, 8, 0.3
COMPRESSED_MASK = torch.ones(2048, 2048, dtype=torch.bool).triu(1)


def compare(fused, formula, *shapes):
    def run(function, device):
        random = torch.Generator().manual_seed(0)
        inputs = [
            torch.randn(each, generator=random).to(device).requires_grad_() for each in shapes
        ]
        result = function(*inputs)
        weights = torch.randn(result.shape, generator=random).to(device)
        return result, torch.autograd.grad(result, inputs, weights)

    assert_close(run(fused, "npu"), run(formula, "cpu"), check_device=False, rtol=1e-4, atol=1e-5)


def test_rms_norm():
    compare(
        lambda x, gamma: torch_npu.npu_rms_norm(x, gamma, 0.01)[0],
        lambda x, gamma: functional.rms_norm(x, [8], gamma, 0.01),
        *[(2, 3, 8), (8,)],
    )


def test_add_rms_norm():
    first, second, gamma = torch.randn(3, 8), torch.randn(3, 8), torch.randn(8)
    y, _, total = torch_npu.npu_add_rms_norm(first.npu(), second.npu(), gamma.npu(), 0.01)
    assert_close(total.cpu(), first + second)
    assert_close(y.cpu(), functional.rms_norm(first + second, [8], gamma, 0.01))


def test_statistics_of_two_batches_give_those_of_both():
    batch = torch.randn(7, 3, 2)
    parts = [torch.batch_norm_stats(part.npu(), 0.01) for part in batch.split([2, 5])]
    means, invstds = map(torch.stack, zip(*parts, strict=True))
    counts = torch.tensor([4.0, 10.0]).npu()
    got = torch.batch_norm_gather_stats_with_counts(
        batch.npu(), means, invstds, None, None, 0.1, 0.01, counts
    )
    variance, mean = torch.var_mean(batch, [0, 2], correction=0)
    assert_close(got, (mean, (variance + 0.01).rsqrt()), check_device=False)


def test_rms_norm_keeps_sixteen_bits():
    x = torch.randn(3, 8, device="npu", dtype=torch.bfloat16, requires_grad=True)
    gamma = torch.ones(8, device="npu", dtype=torch.bfloat16, requires_grad=True)
    y, rstd = torch_npu.npu_rms_norm(x, gamma)
    y.sum().backward()
    assert (y.dtype, rstd.dtype, rstd.shape) == (torch.bfloat16, torch.float32, (3, 1))
    assert_close(gamma.grad, y.detach().sum(0), rtol=0.02, atol=0.02)


@pytest.mark.parametrize("dim", [0, -1])
def test_swiglu(dim):
    compare(
        lambda x: torch_npu.npu_swiglu(x, dim),
        lambda x: functional.silu(x.chunk(2, dim)[0]) * x.chunk(2, dim)[1],
        (4, 6),
    )


@pytest.mark.parametrize(
    ("mode", "pairs"), [("half", [(0, 2), (1, 3)]), ("interleave", [(0, 1), (2, 3)])]
)
def test_rotary_mul(mode, pairs):
    turn = torch.zeros(4, 4)
    for first, second in pairs:
        turn[first, second], turn[second, first] = 1, -1
    compare(
        lambda x, cos, sin: torch_npu.npu_rotary_mul(x, cos, sin, mode),
        lambda x, cos, sin: x * cos + x @ turn * sin,
        *[(2, 3, 2, 4), (1, 3, 1, 4), (1, 3, 1, 4)],
    )


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("npu_fast_gelu", lambda x: x * (1.702 * x).sigmoid()),
        ("npu_gelu", functional.gelu),
        ("npu_silu", functional.silu),
    ],
)
def test_activation(name, formula):
    compare(getattr(torch_npu, name), formula, (3, 5))


def test_dtype_cast():
    compare(
        lambda x: torch_npu.npu_dtype_cast(x, torch.half).float(), lambda x: x.half().float(), 5
    )


def attention(query, key, value, visible=None):
    return functional.scaled_dot_product_attention(
        query, key, value, visible, scale=SCALE, enable_gqa=True
    )


SHAPES = (2, HEADS, 5, WIDTH), (2, KEY_HEADS, 7, WIDTH), (2, KEY_HEADS, 7, WIDTH)
FROM_BNSD = {
    "BNSD": lambda x: x,
    "BSND": lambda x: x.transpose(1, 2),
    "BSH": lambda x: x.transpose(1, 2).flatten(2),
    "SBH": lambda x: x.permute(2, 0, 1, 3).flatten(2),
}


@pytest.mark.parametrize("layout", FROM_BNSD)
def test_attention_layout(layout):
    laid_out = FROM_BNSD[layout]
    compare(
        lambda *qkv: torch_npu.npu_fusion_attention(
            *map(laid_out, qkv), HEADS, layout, scale=SCALE
        )[0],
        lambda *qkv: laid_out(attention(*qkv)),
        *SHAPES,
    )


ALL = torch.ones(5, 7, dtype=torch.bool)
SCATTERED = torch.arange(35).view(5, 7) % 3 > 0
MASKS = {
    "given": (SCATTERED, {"atten_mask": ~SCATTERED}),
    "causal from the start": (ALL.tril(), {"sparse_mode": 2}),
    "causal from the end": (ALL.tril(2), {"sparse_mode": 3}),
    "band": (ALL.tril(3).triu(0), {"sparse_mode": 4, "pre_tockens": 2, "next_tockens": 1}),
}


@pytest.mark.parametrize("name", MASKS)
def test_attention_mask(name):
    visible, options = MASKS[name]
    options = {**options, "atten_mask": options.get("atten_mask", COMPRESSED_MASK).npu()}
    compare(
        lambda *qkv: torch_npu.npu_fusion_attention(*qkv, HEADS, "BNSD", scale=SCALE, **options)[0],
        lambda *qkv: attention(*qkv, visible),
        *SHAPES,
    )


@pytest.mark.parametrize("softmax_layout", ["", "TND"])
def test_attention_on_packed_sequences(softmax_layout):
    sequence = torch.tensor([0, 0, 0, 1, 1, 1, 1])
    visible = (sequence[:, None] == sequence).tril()
    options = {"actual_seq_qlen": [3, 7], "actual_seq_kvlen": [3, 7], "sparse_mode": 3}
    options |= {"atten_mask": COMPRESSED_MASK.npu(), "softmax_layout": softmax_layout}
    compare(
        lambda *qkv: torch_npu.npu_fusion_attention(*qkv, HEADS, "TND", scale=SCALE, **options)[0],
        lambda *qkv: attention(*(x.transpose(0, 1) for x in qkv), visible).transpose(0, 1),
        *[(7, HEADS, WIDTH), (7, KEY_HEADS, WIDTH), (7, KEY_HEADS, WIDTH)],
    )


def test_attention_statistics_give_the_log_sum():
    query, key = torch.randn(2, 1, 2, 5, WIDTH)
    _, most, total, *_ = torch_npu.npu_fusion_attention(
        query.npu(), key.npu(), key.npu(), 2, "BNSD"
    )
    expected = (query @ key.mT).logsumexp(-1, keepdim=True).expand(1, 2, 5, 8)
    assert_close((most + total.log()).cpu(), expected)


def test_attention_drops_the_same_weights_in_both_directions():
    """With the identity for values, the result is the weights that were kept."""
    query = torch.zeros(1, 1, 32, 32, device="npu")
    value = torch.eye(32, device="npu").view(query.shape).requires_grad_()
    weights = functional.scaled_dot_product_attention(query, query, value, dropout_p=0.5)
    weights.sum().backward()
    assert weights.unique().tolist() == [0, 2 / 32]
    assert_close(value.grad[0, 0, :, 0], weights.detach()[0, 0].sum(0))


def test_pytorchs_causal_attention():
    def causal(*qkv):
        return functional.scaled_dot_product_attention(*qkv, is_causal=True, enable_gqa=True)

    compare(causal, causal, *SHAPES)


def test_unserved_kind_of_attention_raises_by_name():
    x = torch.ones(1, 1, 4, WIDTH, device="npu")
    with pytest.raises(NotImplementedError, match="npu_fusion_attention with sparse_mode 7"):
        torch_npu.npu_fusion_attention(x, x, x, 1, "BNSD", sparse_mode=7)
