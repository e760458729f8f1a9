"""Turns watched globals into data: a flat table of leaves, with each array's bytes in a file of its own."""

import array
import os
import sys
from collections.abc import Mapping
from typing import Any, Dict, List, Optional, Tuple

MAX_LEAVES = 100000
MAX_DEPTH = 40
Leaf = Dict[str, Any]


def capture(names: List[str], namespace: Dict[str, Any], folder: str) -> Dict[str, Leaf]:
    """Return the watched `names` in `namespace` as a table of leaves by path. Arrays are written to `folder`."""
    table = Table(folder)
    for name in names:
        try:
            value: Any = namespace
            for part in name.split("."):
                value = value[part] if isinstance(value, Mapping) else getattr(value, part)
        except Exception:
            continue
        table.add(name, value, ())
    return table.leaves


class Table:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.leaves: Dict[str, Leaf] = {}

    def add(self, path: str, value: Any, parents: Tuple[int, ...]) -> None:
        """Add `value` to the table under `path`. `parents` are the ids of its containers, to detect cycles."""
        if id(value) in parents:
            self.leaves[path] = {"kind": "scalar", "value": "<cycle>"}
        elif len(parents) > MAX_DEPTH or len(self.leaves) > MAX_LEAVES:
            self.leaves.setdefault(path.split("[")[0].split(".")[0], {"kind": "opaque", "value": "too large"})
        else:
            try:
                self.convert(path, as_numpy(value), (*parents, id(value)))
            except Exception as error:
                self.leaves[path] = {"kind": "opaque", "value": "unreadable: " + type(error).__name__}

    def convert(self, path: str, value: Any, parents: Tuple[int, ...]) -> None:
        """Record `value` as a scalar, an array or a repr, or else add each of its members."""
        numpy = sys.modules.get("numpy")
        if numpy and isinstance(value, (numpy.ndarray, numpy.generic)):
            if value.dtype.kind in "biufc" and (value.ndim or value.dtype.kind == "c"):
                return self.write_array(path, value, list(value.shape), value.dtype.str, typed=True)
            if value.dtype.kind in "biuf":
                self.leaves[path] = {"kind": "scalar", "value": to_builtin(value.item()), "dtype": value.dtype.str}
                return None
            value = value.tolist()
        if value is None or isinstance(value, (bool, int, float, str)):
            self.leaves[path] = {"kind": "scalar", "value": to_builtin(value)}
            return None
        numbers = as_numbers(value)
        if numbers:
            return self.write_array(path, numbers[0], numbers[1], "f8" if numbers[0].typecode == "d" else "i8", False)
        members = list_members(value)
        if not members:
            bare = has_no_repr(value)
            self.leaves[path] = {"kind": "opaque" if bare else "text", "value": repr(value)[:100000]}
        for suffix, member in members:
            self.add(path + suffix, member, parents)
        return None

    def write_array(self, path: str, data: Any, shape: List[int], dtype: str, typed: bool) -> None:
        name = f"array-{len(self.leaves)}"
        with open(os.path.join(self.folder, name), "wb") as file:
            data.tofile(file) if hasattr(data, "tofile") else file.write(data.tobytes())
        self.leaves[path] = {"kind": "array", "blob": name, "shape": shape, "dtype": dtype, "typed": typed}


def to_builtin(value: Any) -> Any:
    """Convert a scalar to a built-in type that JSON can hold. An enum, for example, becomes its value."""
    if isinstance(value, int) and abs(value) >= 2**1000:
        return hex(value)
    for kind in (bool, int, float, str):
        if isinstance(value, kind):
            return kind(value)
    return None if value is None else float(value)


def as_numpy(value: Any) -> Any:
    """Convert a tensor or a pandas object to NumPy arrays. Return any other value unchanged."""
    torch, tensorflow, pandas = (sys.modules.get(name) for name in ("torch", "tensorflow", "pandas"))
    if torch and hasattr(torch, "Tensor") and isinstance(value, torch.Tensor):
        tensor = value.detach().cpu()
        tensor = tensor.to_dense() if tensor.is_sparse else tensor
        try:
            return tensor.numpy()
        except Exception:  # NumPy is not installed, or has no such type
            return tensor.tolist()
    if tensorflow and hasattr(value, "numpy") and type(value).__module__.startswith(("tensorflow", "keras")):
        value = value.numpy()
    if pandas and isinstance(value, pandas.DataFrame):
        return {column: value[column].values for column in value.columns}
    if pandas and isinstance(value, pandas.Series):
        return value.values
    if "numpy" in sys.modules and hasattr(value, "__array__") and not isinstance(value, type):
        value = sys.modules["numpy"].asarray(value)
        return value.astype("float32") if "float" in value.dtype.name and value.dtype.kind == "V" else value
    return value


def as_numbers(value: Any) -> Optional[Tuple[Any, List[int]]]:
    """Return a rectangular list of numbers as (flat array, shape), so that it can be compared with a tensor."""
    shape: List[int] = []
    level = [value]
    while level and all(type(row) in (list, tuple) and len(row) == len(level[0]) for row in level):
        if len(shape) > 8:
            return None
        shape.append(len(level[0]))
        level = [item for row in level for item in row]
    kinds = set(map(type, level))
    if not shape or not level or not kinds <= {int, float}:
        return None
    try:
        return array.array("d" if float in kinds else "q", level), shape
    except OverflowError:
        return None


def has_no_repr(value: Any) -> bool:
    return all("__repr__" not in vars(kind) for kind in type(value).__mro__[:-1])


def list_members(value: Any) -> List[Tuple[str, Any]]:
    """Return (path suffix, member) for each member of a container or a plain data object."""
    if isinstance(value, Mapping):
        return [
            ("." + key if isinstance(key, str) and key.isidentifier() else f"[{key!r}]", member)
            for key, member in value.items()
        ]
    if isinstance(value, (set, frozenset)):
        value = sorted(value, key=repr)
    if isinstance(value, (list, tuple)):
        return [(f"[{index}]", member) for index, member in enumerate(value)]
    if isinstance(value, complex):
        return [(".real", value.real), (".imag", value.imag)]
    is_data = hasattr(value, "__dataclass_fields__") or type(value).__name__ == "SimpleNamespace"
    if (is_data or has_no_repr(value)) and hasattr(value, "__dict__"):
        return list_members({key: member for key, member in vars(value).items() if not key.startswith("_")})
    return []
