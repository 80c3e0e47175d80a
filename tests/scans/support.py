import numpy as np

import numgpu as ng


def as_arrays(result):
    """Anything that a job returns, as a flat dict of NumPy arrays."""
    if isinstance(result, ng.BeamStats | ng.Particles | ng.GuidingCentres):
        result = result.to_dict() | {"time": result.time}
    if isinstance(result, tuple):
        result = dict(enumerate(result))
    if not isinstance(result, dict):
        return {"": ng.to_numpy(result)}
    return {f"{key} {name}": each for key, part in result.items() for name, each in as_arrays(part).items()}


def row_of(result, row):
    if isinstance(result, dict):
        return {key: row_of(part, row) for key, part in result.items()}
    return (
        tuple(row_of(part, row) for part in result)
        if type(result).__name__ in ("tuple", "Pair")
        else result[row]
    )


def assert_same_bits(found, expected, message=""):
    found, expected = as_arrays(found), as_arrays(expected)
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        assert found[name].shape == values.shape, name
        np.testing.assert_array_equal(found[name], values, err_msg=f"{name} {message}")


def assert_as_loop(f, settings, calls=1):
    """`calls` is the most that the scan may make of f."""
    settings = np.asarray(settings)
    made = []
    found = ng.scan(lambda k: made.append(k) or f(k), settings)
    for row, k in enumerate(settings):
        assert_same_bits(row_of(found, row), f(k), f"in row {row}")
    assert len(made) <= calls
    return found
