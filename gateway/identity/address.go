package identity

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"stockgate/internal/setting"
)

// Proxies are the peers whose forwarding and identity headers are believed.
type Proxies []netip.Prefix

// ParseProxies reads addresses and CIDR ranges.
func ParseProxies(list []string) (Proxies, error) {
	proxies := make(Proxies, len(list))
	for i, text := range list {
		prefix, ok := ParseRange(text)
		if !ok {
			return nil, setting.At("", i, fmt.Errorf("%q is not an address or a range; write one such as 10.0.0.1, 10.0.0.0/8 or fd00::/8", text))
		}
		proxies[i] = prefix
	}
	return proxies, nil
}

// ParseRange reads a CIDR range, or an address as a range of one.
func ParseRange(text string) (netip.Prefix, bool) {
	prefix, err := netip.ParsePrefix(text)
	if addr, addrErr := netip.ParseAddr(text); addrErr == nil {
		prefix, err = addr.Unmap().Prefix(addr.Unmap().BitLen())
	}
	return prefix, err == nil && !prefix.Addr().Is4In6()
}

// Contains reports whether addr is a trusted proxy's.
func (p Proxies) Contains(addr netip.Addr) bool {
	addr = plain(addr)
	return slices.ContainsFunc(p, func(prefix netip.Prefix) bool { return prefix.Contains(addr) })
}

// ClientOf reads X-Forwarded-For from the right, where trusted proxies wrote.
// The first address that is not theirs is the client's, and whatever stands to
// the left of it is that client's own writing.
func (p Proxies) ClientOf(header *fasthttp.RequestHeader, proxy netip.Addr) netip.Addr {
	nearest := proxy
	for _, line := range slices.Backward(header.PeekAll(fasthttp.HeaderXForwardedFor)) {
		for len(line) > 0 {
			comma := bytes.LastIndexByte(line, ',')
			hop, ok := parseHop(view(bytes.TrimSpace(line[comma+1:])))
			if !ok {
				return nearest
			}
			if !p.Contains(hop) {
				return hop
			}
			nearest, line = hop, line[:max(comma, 0)]
		}
	}
	return nearest
}

// parseHop reads an address, which some proxies write with its port.
func parseHop(text string) (netip.Addr, bool) {
	if inner, bracketed := strings.CutPrefix(text, "["); bracketed {
		text, _, _ = strings.Cut(inner, "]")
	} else if strings.Count(text, ":") == 1 {
		text, _, _ = strings.Cut(text, ":")
	}
	addr, err := netip.ParseAddr(text)
	return plain(addr), err == nil
}

func plain(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }

// appendAddress groups IPv6 by /64, because one subscriber has at least that.
func appendAddress(dst []byte, addr netip.Addr) []byte {
	if addr.Is6() {
		return netip.PrefixFrom(addr, 64).Masked().AppendTo(dst)
	}
	return addr.AppendTo(dst)
}
