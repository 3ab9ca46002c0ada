package proxy

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"

	"stockgate/internal/setting"
)

// TLSConfig is the `tls:` key. Left empty, the listener speaks plain HTTP.
type TLSConfig struct {
	Cert string `yaml:"cert"`
	Key  string `yaml:"key"`
}

// Validate reports a certificate without a key, or a key without a certificate.
func (c TLSConfig) Validate() error {
	switch {
	case c.Cert != "" && c.Key == "":
		return setting.Errorf("cert", "%q has no key; add key: with the path of its PEM private key", c.Cert)
	case c.Cert == "" && c.Key != "":
		return setting.Errorf("key", "there is no certificate; add cert: with the path of its PEM chain")
	}
	return nil
}

// Listen opens host:port, on IPv4 and IPv6 where the host allows, or unix:/path.
func Listen(addr string, cfg TLSConfig) (net.Listener, error) {
	if cfg == (TLSConfig{}) {
		return listenPlain(addr)
	}
	certificate, err := tls.LoadX509KeyPair(cfg.Cert, cfg.Key)
	if err != nil {
		return nil, fmt.Errorf("load the TLS certificate %s: %w", cfg.Cert, err)
	}
	listener, err := listenPlain(addr)
	if err != nil {
		return nil, err
	}
	return tls.NewListener(listener, &tls.Config{
		Certificates: []tls.Certificate{certificate},
		MinVersion:   tls.VersionTLS12,
		NextProtos:   []string{"http/1.1"},
	}), nil
}

func listenPlain(addr string) (net.Listener, error) {
	path, isUnix := strings.CutPrefix(addr, "unix:")
	if !isUnix {
		return net.Listen("tcp", addr)
	}
	if isAbandonedSocket(path) {
		if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	return net.Listen("unix", path)
}

// isAbandonedSocket reports whether path is a socket that a crashed process left behind.
func isAbandonedSocket(path string) bool {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return false
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		_ = conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}
