"""Damage that keeps most of a file's structure, and so gets past its syntax. Each takes bytes and a random.Random."""

import pickle
import pickletools
import re
import warnings
import zipfile

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError

from tests.support import unzipped, zipped

WHOLE = [0, 1, -1, 2, -2, 3, 4, 5, 7, 8, 33, 1000, 70000, 2**24, 2**31 - 1, -(2**31), 2**63 - 1, -(2**63)]
REAL = [0.0, 0.5, -0.5, 1.0, 1e-30, 1e-45, 3e38, 1e308, float("inf"), float("nan")]
_ODD = ["", " ", ",", "1,1", "\0", "\x1b[2J", "é", "²", "\uff19", "(", "[", "*", "%", '"', "{", "/", "9" * 5000, "True"]
_TOKEN = re.compile(rb"-?[0-9][0-9.]*|[A-Za-z][\w./]*")


def raw(data, random):
    start = random.randrange(len(data) + 1)
    if random.random() < 0.1:
        return data[:start]
    patch = random.choice([random.randbytes(1), random.randbytes(4), b"\xff" * 4, b"\0" * 4, b"\x01", b"\x7f"])
    return data[:start] + patch + data[start + len(patch) * (random.random() < 0.9) :]


def text(data, random):
    """Another number or word in the place of one, or a line lost, repeated or moved."""
    tokens = list(_TOKEN.finditer(data))
    if not tokens or random.random() < 0.2:
        lines = data.splitlines(keepends=True) or [b"\n"]
        line = lines.pop(random.randrange(len(lines)))
        for _ in range(random.randrange(3)):
            lines.insert(random.randrange(len(lines) + 1), line)
        return b"".join(lines)
    values = [token for token in tokens if not data[token.end() : token.end() + 2].strip().startswith((b"=", b":"))]
    old = random.choice(values or tokens)
    if old[0][:1].isalpha() and random.random() < 0.7:
        new = random.choice(values or tokens)[0]
    else:
        new = str(random.choice(random.choice([WHOLE, WHOLE, REAL, _ODD]))).encode()
    return data[: old.start()] + new + data[old.end() :]


def message(message_type):
    """For binary protobuf: one field gets another value, or a list another length."""

    def mutate(data, random):
        try:
            root = message_type.FromString(data)
        except (DecodeError, UnicodeDecodeError):
            return raw(data, random)
        fields = list(_fields(root))
        if not fields:
            return raw(data, random)
        words = [w for _, f, v in fields if f.type == f.TYPE_STRING for w in (v if hasattr(v, "append") else [v])]
        owner, field, value = random.choice(fields)
        is_list = hasattr(value, "append")
        try:
            if random.random() < 0.15 or (field.message_type and not is_list):
                value.pop(random.randrange(len(value))) if is_list else owner.ClearField(field.name)
            elif is_list and (field.message_type or random.random() < 0.2):
                value.append(random.choice(value))
            elif is_list:
                value[random.randrange(len(value))] = _other(field, value[0], words, random)
            else:
                setattr(owner, field.name, _other(field, value, words, random))
        except (ValueError, TypeError):  # out of the range of the field, or a string that is not UTF-8
            return raw(data, random)
        return root.SerializeToString()

    return mutate


def _fields(owner):
    for field, value in owner.ListFields():
        yield owner, field, value
        if field.message_type:
            for child in value if hasattr(value, "append") else [value]:
                yield from _fields(child)


def _other(field, old, words, random):
    if field.type == FieldDescriptor.TYPE_BYTES:
        return raw(old, random)
    if field.type == FieldDescriptor.TYPE_STRING:
        return random.choice(words if random.random() < 0.8 else _ODD)
    return not old if isinstance(old, bool) else random.choice(REAL if isinstance(old, float) else WHOLE)


def pickled(data, random):
    """One number or string of a pickle becomes another object."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about the escapes in what it takes for a string
            steps = list(pickletools.genops(data))
    except (ValueError, MemoryError, OverflowError):
        return raw(data, random)
    atoms = [i for i, (op, _, _) in enumerate(steps[:-1]) if re.search("INT|FLOAT|STRING|UNICODE|NEW[TF]", op.name)]
    if not atoms:
        return raw(data, random)
    old, other = random.choice(atoms), random.choice(atoms)
    value = random.choice(random.choice([WHOLE, REAL, _ODD, [None, [], {}, (), [1, 2], [[]], {1: 2}]]))
    new = pickletools.optimize(pickle.dumps(value, 2))[2:-1]
    if random.random() < 0.3:
        new = data[steps[other][2] : steps[other + 1][2]]
    return data[: steps[old][2]] + new + data[steps[old + 1][2] :]


def archive(mutate):
    """`mutate` for a file that may be a ZIP archive: one of its members is damaged, under a valid checksum."""

    def mutate_member(data, random):
        try:
            with warnings.catch_warnings(action="error"):
                members = unzipped(data)
            name = random.choice(list(members))
        except Exception:
            return mutate(data, random)
        method = random.choice([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
        return zipped({**members, name: mutate(members[name], random)}, method)

    return mutate_member
