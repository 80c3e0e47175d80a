import itertools
from decimal import Decimal, localcontext

import numpy as np
import pytest

from numgpu.ops.fft import transforms_of
from numgpu.runtime import choice
from numgpu.runtime.arrays import view
from numgpu.selffields import frame, green


def arctan(x):
    for _ in range(6):
        x /= 1 + (1 + x * x).sqrt()
    return 64 * sum((-1) ** k * x ** (2 * k + 1) / (2 * k + 1) for k in range(30))


def mean_of_inverse_r(cells, sides):
    """The closed form, with enough digits for its cancellation."""
    with localcontext() as context:
        context.prec = 90
        sides = [Decimal(side) for side in sides]
        total = 0
        for signs in itertools.product((-1, 1), repeat=3):
            corner = [
                (Decimal(n) + Decimal(sign) / 2) * side
                for n, sign, side in zip(cells, signs, sides, strict=True)
            ]
            r = sum(part * part for part in corner).sqrt()
            for x, y, z in (corner, corner[1:] + corner[:1], corner[2:] + corner[:2]):
                total += int(np.prod(signs)) * (y * z * (x + r).ln() - x * x / 2 * arctan(y * z / (x * r)))
        return float(total / (sides[0] * sides[1] * sides[2]))


@pytest.mark.parametrize(
    ("ratios", "shift"),
    [((1, 1), 0), ((0.015, 1.4e7), 0), ((1, 1e-8), 0), ((1e-7, 1e4), 0), ((1, 1e-5), -8.3), ((2, 3), -1e9)],
)
def test_the_green_function_keeps_its_digits(device, ratios, shift):
    device = choice.named(device)
    nodes = frame.Nodes(8, 9, 10)
    numbers = np.ones((2, frame.SIZE))
    numbers[1, frame.INV_CELL : frame.INV_CELL + 3] = 1 / np.array([1, *ratios])
    numbers[1, frame.IMAGE_SHIFT] = shift
    green.plan_terms(numbers[1], nodes)
    function = green.new_green(device, nodes, 1, shift != 0)
    function = function._replace(
        frames=device.holding_copy(view(numbers), "f8"), first=1, filter=(1.0, 0.0, 0.0)
    )
    for launch in green.prepare_green(device, function, 1):
        launch()

    spectrum = np.pad(device.download(function.values)[0] @ [1, 1j], [(0, 7), (0, 8), (0, 0)], "reflect")
    values = np.fft.irfftn(spectrum, (16, 18, 20), axes=(0, 1, 2))
    for i, j, k in [(0, 0, 0), (1, 0, 0), (0, -1, 0), (0, 0, 1), (0, 0, 8), (-7, 8, -9), (3, 2, 9)]:
        expected = mean_of_inverse_r((i, j, k + shift), (1, *ratios))
        assert values[i, j, k] == pytest.approx(expected, rel=2e-5, abs=1e-15 * values.max())


def test_padded_transforms_agree_with_numpy(device, put, rng):
    source = rng.normal(size=(3, 5, 7, 6))
    transforms = transforms_of(choice.named(device), (5, 7, 6), (8, 14, 22), 2)
    download = choice.named(device).download
    for first in range(2):
        for launch in transforms.prepare_forward(view(put(source)), first):
            launch()
        taken = source[first : first + 2].swapaxes(0, 1)
        expected = np.fft.rfftn(taken, (8, 14, 22), axes=(0, 2, 3))
        np.testing.assert_allclose(download(transforms.spectrum) @ [1, 1j], expected, atol=1e-12)
        for launch in transforms.prepare_backward(transforms.spectrum):
            launch()
        np.testing.assert_allclose(download(transforms.result)[..., :7, :6], taken * 8 * 14 * 22, atol=1e-10)
