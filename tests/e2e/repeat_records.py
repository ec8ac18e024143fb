"""Rewrites a perf.data file with duplicates, as `perf record` writes them now and then.

The later half of each round's records comes again at the start of the next round.
"""

import pathlib
import struct
import sys

FINISHED_ROUND = 68
FIRST_OF_PERFS_OWN = 64


def repeat(data: bytes) -> bytes:
    result: list[bytes] = []
    this_round: list[bytes] = []
    at = 0
    while at < len(data):
        kind, _, size = struct.unpack_from("IHH", data, at)
        result.append(data[at : at + size])
        if kind < FIRST_OF_PERFS_OWN:
            this_round.append(result[-1])
        elif kind == FINISHED_ROUND:
            result += this_round[len(this_round) // 2 :]
            this_round = []
        at += size
    return b"".join(result)


def main(path: pathlib.Path) -> None:
    file = bytearray(path.read_bytes())
    start, size = struct.unpack_from("QQ", file, 40)
    data = repeat(bytes(file[start : start + size]))
    struct.pack_into("Q", file, 48, len(data))
    # The table of features follows the data, and holds offsets from the start of the file.
    for feature in range(int.from_bytes(file[72:104], "little").bit_count()):
        entry = start + size + 16 * feature
        (offset,) = struct.unpack_from("Q", file, entry)
        struct.pack_into("Q", file, entry, offset + len(data) - size)
    file[start : start + size] = data
    path.write_bytes(file)


main(pathlib.Path(sys.argv[1]))
