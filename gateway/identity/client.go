package identity

import (
	"bytes"
	"net/netip"
	"time"
	"unsafe"
)

// Users, devices and addresses can stand in for each other as buyers and as
// limit keys. These prefixes keep them apart.
const (
	userPrefix    = "user:"
	devicePrefix  = "device:"
	addressPrefix = "ip:"
)

// maxNameBytes leaves room for a prefix in the ledger's buyer column.
const maxNameBytes = 240

// Client is who a request comes from. Claimed fills it, reusing its buffers.
type Client struct {
	IP netip.Addr
	// Address is the limit key for IP: the address, or its /64 for IPv6.
	Address []byte
	// Device is the limit key for the device: "device:<id>", or "ip:<Address>"
	// for all the requests from there that have none.
	Device []byte
	User   []byte
	// Unnamed means that only Verify can tell whether there is a user.
	Unnamed bool
	// NewDevice is the Set-Cookie value to send, if Verify issued a device.
	NewDevice string
	// RetryAfter goes with ErrTooMany.
	RetryAfter time.Duration

	viaProxy bool // the peer is a trusted proxy
	guest    bool
	buyer    []byte
	issued   []byte // the Device that NewDevice names
	scratch  []byte
}

// Buyer is the name under which the ledger knows the client: the user, or else
// "device:<id>" where guests may buy. It is empty for a client who cannot buy.
func (c *Client) Buyer() []byte { return c.buyer }

// Guest reports whether the device is the buyer.
func (c *Client) Guest() bool { return c.guest }

// UserKey is the key for a limit by user. Without a user it is Device, and so
// not a device that was issued just now: dropping cookies must not refill it.
func (c *Client) UserKey() []byte {
	if len(c.User) > 0 {
		return c.buyer
	}
	return c.Device
}

// DeviceID is the device's own name, or empty for a client that has none.
func (c *Client) DeviceID() []byte {
	if !c.hasDevice() {
		return nil
	}
	return c.Device[len(devicePrefix):]
}

func (c *Client) hasDevice() bool { return hasPrefix(c.Device, devicePrefix) }

func (c *Client) setDevice(id []byte) {
	if len(id) == 0 {
		c.Device = append(append(c.Device[:0], addressPrefix...), c.Address...)
		return
	}
	c.Device = append(append(c.Device[:0], devicePrefix...), id...)
}

// nameBuyer follows a change of User or Device.
func (c *Client) nameBuyer(guestsMayBuy bool) {
	c.buyer = c.buyer[:0]
	c.guest = len(c.User) == 0 && guestsMayBuy && c.hasDevice()
	if c.guest {
		c.buyer = append(c.buyer, c.Device...)
		return
	}
	if hasPrefix(c.User, devicePrefix) || hasPrefix(c.User, addressPrefix) || hasPrefix(c.User, userPrefix) {
		c.buyer = append(c.buyer, userPrefix...)
	}
	c.buyer = append(c.buyer, c.User...)
}

// usable drops a name that is too long to be anyone's.
func usable[Name string | []byte](name Name) Name {
	if len(name) > maxNameBytes {
		return name[:0]
	}
	return name
}

func hasPrefix(name []byte, prefix string) bool { return bytes.HasPrefix(name, []byte(prefix)) }

// view lends b to a parser that wants a string and does not keep it.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
