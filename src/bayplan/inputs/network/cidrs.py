"""IPv4 blocks and addresses, as far as a VPC allows them."""

from ipaddress import IPv4Address, IPv4Network

from bayplan.inputs.nodes.fields import Field

_LARGEST, _SMALLEST = 16, 28


def parse_cidr(text: str, smallest: int = _SMALLEST) -> IPv4Network:
    """Raises ValueError with words that can follow the text."""
    if ":" in text:
        raise ValueError("is IPv6, and only IPv4 addresses are counted")
    try:
        block = IPv4Network(text if "/" in text else "", strict=False)
    except ValueError:
        raise ValueError("is not a block such as 10.0.0.0/24") from None
    if str(block.network_address) != text.partition("/")[0]:
        raise ValueError(f"has host bits set; the block that holds it is {block}")
    if not _LARGEST <= block.prefixlen <= smallest:
        raise ValueError(f"is a /{block.prefixlen}, outside /{_LARGEST} to /{smallest}")
    return block


def read_cidr(field: Field, smallest: int = _SMALLEST) -> IPv4Network:
    text = field.required_text()
    try:
        return parse_cidr(text, smallest)
    except ValueError as error:
        raise field.error(f"{text} {error}.") from None


def parse_address(text: str | None) -> int | None:
    """None for one that is missing or has been blanked out, such as `10.x.x.x`."""
    try:
        return int(IPv4Address(text)) if text else None
    except ValueError:
        return None
