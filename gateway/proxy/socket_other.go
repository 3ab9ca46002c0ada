//go:build !unix

package proxy

import "net"

// peek cannot look at a socket here, so every purchase gets a new connection.
func peek(net.Conn) socketState { return socketUnknown }
