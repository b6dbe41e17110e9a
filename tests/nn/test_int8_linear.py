import torch
from torch import nn

from parsegym.nn.int8 import Int8Linear, quantize_linears


@torch.no_grad()
def test_a_few_huge_channels_do_not_drown_the_rest():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 5))
    x = torch.randn(2, 100, 64)
    x[..., 3] += 300
    want = model[0](x)
    quantize_linears(model, lambda: model(x[0]))
    assert [type(layer) for layer in model] == [Int8Linear, nn.ReLU, nn.Linear]
    assert (model[0](x) - want).std() < 0.03 * want.std((0, 1)).mean()
