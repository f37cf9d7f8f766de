"""The checksums of checkpoints and TFRecord files."""


def crc32c(data: bytes, crc: int = 0) -> int:
    import google_crc32c

    return int(google_crc32c.extend(crc, data))


def masked(crc: int) -> int:
    """Checksums are stored scrambled, as a CRC of data that holds CRCs is a weak one."""
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
