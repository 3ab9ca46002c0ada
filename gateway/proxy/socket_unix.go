//go:build unix

package proxy

import (
	"errors"
	"net"
	"syscall"
)

// peek looks at a socket without waiting and without taking a byte.
func peek(socket net.Conn) socketState {
	conn, ok := socket.(syscall.Conn)
	if !ok {
		return socketUnknown
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return socketClosed
	}
	state := socketClosed
	_ = raw.Control(func(fd uintptr) {
		var first [1]byte
		n, _, err := syscall.Recvfrom(int(fd), first[:], syscall.MSG_PEEK)
		if errors.Is(err, syscall.EAGAIN) {
			state = socketQuiet
		} else if n > 0 {
			state = socketHasData
		}
	})
	return state
}
