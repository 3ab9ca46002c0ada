package app

import (
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"

	"stockgate/internal/setting"
)

// checkAddresses refuses two listeners on one port, and a shop that is one of
// the gateway's own listeners: every request would loop, or reach the admin API.
func (c *Config) checkAddresses() error {
	type listener struct{ key, address string }
	listeners := []listener{{"admin.listen", c.Admin.Listen}, {"listen", c.Listen}}
	if c.Sidecar != nil {
		listeners = append(listeners, listener{"sidecar.listen", c.Sidecar.Listen})
	}
	shops := slices.Concat(append(slices.Collect(maps.Values(c.Gateway.Upstream.Hosts)), c.Gateway.Upstream.Servers)...)
	for i, own := range listeners {
		for _, earlier := range listeners[:i] {
			if takes(own.address, earlier.address) || takes(earlier.address, own.address) {
				return setting.Errorf(own.key, "%s is also %s (%s); give one of them another port", own.address, earlier.key, earlier.address)
			}
		}
		for _, shop := range shops {
			if parsed, err := url.Parse(shop); err == nil && takes(own.address, parsed.Host) {
				return setting.Errorf("upstream", "%s is Stockgate's own %s (%s); name the shop's address, or give %[2]s another port", shop, own.key, own.address)
			}
		}
	}
	return nil
}

// takes reports whether a listener surely gets the connections to address.
func takes(listen, address string) bool {
	ours, theirs := addrPort(listen), addrPort(address)
	return ours.Port() != 0 && ours.Port() == theirs.Port() &&
		(ours == theirs || ours.Addr().IsUnspecified() && (theirs.Addr().IsLoopback() || theirs.Addr().IsUnspecified()))
}

// addrPort is zero for a name that only DNS could resolve.
func addrPort(address string) netip.AddrPort {
	switch host, port, _ := net.SplitHostPort(address); host {
	case "":
		address = "0.0.0.0:" + port
	case "localhost":
		address = "127.0.0.1:" + port
	}
	parsed, _ := netip.ParseAddrPort(address)
	return parsed
}
