package testbed

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// AnyPort lets the testbed choose a server's port.
const AnyPort = 0

// Ports come from below the kernel's ephemeral range, or an outgoing connection
// could take a server's port while it restarts.
const (
	lowestPort = 20000
	portCount  = 12000
)

// reservations holds a UDP socket for each port that was handed out. It leaves TCP alone, and keeps
// the suites that run beside this one off the port until its server listens, and while that restarts.
var reservations sync.Map

// FreeAddr returns a loopback HOST:PORT that nothing listens on, and that it has
// not returned before in any process that is still running.
func FreeAddr() (string, error) {
	for range 100 {
		port := lowestPort + rand.IntN(portCount)
		reservation, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
		if err != nil {
			continue
		}
		reservations.Store(port, reservation)
		if addr, err := listenAddr(port); err == nil {
			return addr, nil
		}
	}
	return "", errors.New("no free port on loopback")
}

// listenAddr refuses a port in use, whose owner could pass for the new server.
func listenAddr(port int) (string, error) {
	if port == AnyPort {
		return FreeAddr()
	}
	addr := net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
	listener, err := net.Listen("tcp", addr) //nolint:noctx // Binding an IP address does not block.
	if err != nil {
		return "", err
	}
	return addr, listener.Close()
}

func portOf(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

// listening returns nil if something accepts connections at addr.
func listening(ctx context.Context, addr string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	return conn.Close()
}
