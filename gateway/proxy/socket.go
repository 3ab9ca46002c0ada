package proxy

import (
	"crypto/tls"
	"net"
)

// socketState is what a read would find right now.
type socketState uint8

const (
	socketUnknown socketState = iota
	socketQuiet
	socketHasData
	socketClosed
)

// socketOf returns the connection beneath TLS, or conn itself.
func socketOf(conn net.Conn) net.Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return conn
}

// closeWrite tells the other side that no more bytes follow, and keeps listening.
func closeWrite(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
}
