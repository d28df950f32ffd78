// Package veth joins two network namespaces, so that the gate can be tried against a listener that is not local.
package veth

import (
	"errors"
	"net"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Add makes a pair of devices, one in this thread's network namespace and one in another, given as an open file.
func Add(here, there string, namespace *os.File) error {
	return netlink.LinkAdd(&netlink.Veth{
		LinkAttrs: netlink.LinkAttrs{Name: here}, PeerName: there, PeerNamespace: netlink.NsFd(namespace.Fd()),
	})
}

// Up brings one device of a pair up, with an IPv4 address, and an IPv6 one where the machine has IPv6.
func Up(end string, v4, v6 netip.Addr) error {
	link, err := netlink.LinkByName(end)
	if err != nil {
		return err
	}
	add := func(addr netip.Addr) error {
		network := &net.IPNet{IP: addr.AsSlice(), Mask: net.CIDRMask(addr.BitLen()-8, addr.BitLen())}
		return netlink.AddrAdd(link, &netlink.Addr{IPNet: network, Flags: unix.IFA_F_NODAD})
	}
	if err := add(v4); err != nil {
		return err
	}
	_ = add(v6)                                                         // without it, what needs IPv6 fails and says so
	loopback := &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: 1}} // package net tries IPv6 on it
	return errors.Join(netlink.LinkSetUp(loopback), netlink.LinkSetUp(link))
}
