"""Breaks in the containers that are a run of packets: MPEG's two streams, and ASF (WMV).

Timestamps cannot show a loss, because a sound video of variable rate has gaps too. Each walk raises
ValueError where the packets do not follow each other.
"""

import struct
from typing import IO

PROGRAM_STREAM = b"\0\0\1\xba"
ASF = bytes.fromhex("3026b2758e66cf11a6d900aa0062ce6c")

_START_CODE = b"\0\0\1"
_END_CODE = 0xB9
_SYNC = 0x47
_TRANSPORT_PACKET = 188
_STAMPED_PACKET = 192  # camcorders and Blu-ray put four bytes before each packet
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_ASF_DATA_HEADER = 50
_ASF_PACKET_START = b"\x82\0\0"


def transport_packet_size(file: IO[bytes]) -> int:
    """Return the size of the file's packets, or 0 if it is no transport stream."""
    file.seek(0)
    start = file.read(3 * _STAMPED_PACKET)
    for size in (_TRANSPORT_PACKET, _STAMPED_PACKET):
        if start[size - _TRANSPORT_PACKET :: size][:3] == bytes([_SYNC] * 3):
            return size
    return 0


def walk_transport_stream(file: IO[bytes], packet_size: int) -> None:
    """Check each packet's first byte, and the counter that runs through the video's packets."""
    file.seek(0)
    counters: dict[int, int] = {}
    while len(stamped := file.read(packet_size)) == packet_size:
        packet = stamped[-_TRANSPORT_PACKET:]
        if packet[0] != _SYNC:
            if _only_zeros_follow(file, packet):
                return
            raise ValueError("not a packet")
        stream = int.from_bytes(packet[1:3]) & 0x1FFF
        has_extras = bool(packet[3] & 0x20)
        payload = packet[5 + packet[4] :] if has_extras else packet[4:]
        starts_frame = packet[1] & 0x40 and payload[:3] == _START_CODE and payload[3:4] >= b"\xe0"
        if not packet[3] & 0x10 or not (starts_frame or stream in counters):
            continue
        counter = packet[3] & 0x0F
        step = (counter - counters.get(stream, counter)) % 16
        # Files that were joined count anew, at a stated break or a key frame.
        may_restart = has_extras and packet[4] and packet[5] & 0xC0
        if step > 1 and not may_restart:
            raise ValueError("packets are missing")
        counters[stream] = counter


def walk_program_stream(file: IO[bytes], size: int) -> None:
    """Check that each packet leads to the next."""
    position = 0
    while position + 14 <= size:
        file.seek(position)
        header = file.read(14)
        if header.startswith(PROGRAM_STREAM):
            is_mpeg_2 = header[4] >> 6 == 1
            position += 14 + (header[13] & 7) if is_mpeg_2 else 12
        elif header.startswith(_START_CODE) and header[3] >= _END_CODE:
            position += 4 if header[3] == _END_CODE else 6 + int.from_bytes(header[4:6])
        elif header.startswith(bytes(14)) and file.read(10) == bytes(6) + PROGRAM_STREAM:
            position += 20  # a Video CD pads its sound with so many zeros
        elif _only_zeros_follow(file, header):
            return
        else:
            raise ValueError("not a packet")
    if position > size:
        raise ValueError("cut short")


def walk_asf(file: IO[bytes], size: int) -> None:
    """Check that the packets which the header counts are there, and start as the first does."""
    file.seek(len(ASF))
    (header_size,) = struct.unpack("<Q", file.read(8))
    header = file.read(min(header_size, 1 << 20))
    properties = header.find(_ASF_PROPERTIES)
    if properties < 0:
        return
    count, flags, packet_size = struct.unpack_from("<56xQ24xII", header, properties)
    if flags & 1 or not packet_size:  # a broadcast states no count
        return
    first = header_size + _ASF_DATA_HEADER
    end = first + count * packet_size
    if end > size:
        raise ValueError("cut short")
    for position in range(first, end, packet_size):
        file.seek(position)
        if file.read(3) != _ASF_PACKET_START:
            if position == first:  # these bytes are optional, though all usual writers have them
                return
            raise ValueError("not a packet")


def _only_zeros_follow(file: IO[bytes], block: bytes) -> bool:
    """Recorders may reserve more room than they fill."""
    while block:
        if block.strip(b"\0"):
            return False
        block = file.read(1 << 20)
    return True
