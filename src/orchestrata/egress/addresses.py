"""What an address leads to."""

import enum
import errno
import ipaddress
import socket

from orchestrata.config.hosts import Address

LOCAL_ADDRESSES = ("127.0.0.1", "::1")

_NAT64 = ipaddress.ip_network("64:ff9b::/96")
# Besides the link-local range, clouds serve a machine's credentials and settings from these.
_PLATFORM = tuple(
    map(
        ipaddress.ip_network,
        (
            *("0.0.0.0/8", "100.100.100.200", "168.63.129.16", "192.0.0.0/24"),
            *("fd00:ec2::/32", "fd20:ce::254", "fd00:c1::a9fe:a9fe", "fd00:42::42"),
        ),
    )
)


class Kind(enum.Enum):
    PUBLIC = "a public address"
    OWN = "an address of this machine"
    PRIVATE = "a private address"
    SPECIAL = "a link-local, reserved or cloud metadata address"


def kind_of(text: str) -> Kind:
    written = ipaddress.ip_address(text)
    address = _carried(written)
    if address.is_loopback:
        return Kind.OWN
    odd = address.is_link_local or address.is_multicast or address.is_reserved
    if odd or any(address in network for network in _PLATFORM):
        return Kind.SPECIAL
    if not address.is_global or (address.version == 6 and address.is_site_local):
        return Kind.PRIVATE
    return Kind.OWN if any(map(is_assigned_here, {written, address})) else Kind.PUBLIC


def family_of(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def is_assigned_here(address: Address) -> bool:
    """Only an address of one of this machine's interfaces can be bound."""
    try:
        with socket.socket(family_of(str(address)), socket.SOCK_DGRAM) as probe:
            probe.bind((str(address), 0))
    except OSError as error:
        if error.errno in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
            return False
        raise
    return True


def _carried(address: Address) -> Address:
    """The IPv4 address that an IPv6 one stands for, if it does."""
    if address.version == 4:
        return address
    if address in _NAT64:
        return ipaddress.IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address
