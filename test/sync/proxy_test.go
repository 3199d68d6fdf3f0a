//go:build linux

package sync_test

import (
	"bytes"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// wire is a TCP proxy that can spoil what a server sends.
type wire struct {
	addr  string
	fault atomic.Pointer[fault]
}

// fault strikes a connection once it has carried this many bytes.
type fault struct {
	after int
	// times is how many connections are struck.
	times  int32
	struck atomic.Int32
	// strike may change the bytes. The connection is cut unless it returns true.
	strike func(data []byte, clientGone <-chan struct{}) bool
}

const always = 1 << 30

func cut([]byte, <-chan struct{}) bool { return false }

func stall(_ []byte, clientGone <-chan struct{}) bool {
	<-clientGone
	return false
}

func flipBit(data []byte, _ <-chan struct{}) bool {
	data[0] ^= 1
	return true
}

// proxy accepts connections on loopback, and calls relay with each and one to the server.
func proxy(tb testing.TB, server string, relay func(client, server net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go func() {
				defer client.Close()
				if upstream, err := net.Dial("tcp", server); err == nil {
					defer upstream.Close()
					relay(client, upstream)
				}
			}()
		}
	}()
	return listener.Addr().String()
}

func newWire(tb testing.TB, server string) *wire {
	w := &wire{}
	w.addr = proxy(tb, server, func(client, server net.Conn) {
		clientGone := make(chan struct{})
		go func() {
			_, _ = io.Copy(server, client)
			close(clientGone)
			_ = server.Close()
		}()
		for f := w.fault.Load(); f != nil; {
			if !f.relay(client, server, clientGone) {
				return
			}
		}
		_, _ = io.Copy(client, server)
	})
	return w
}

// relay passes on bytes up to the next strike, and reports whether the connection lives on.
func (f *fault) relay(client, server net.Conn, clientGone <-chan struct{}) bool {
	next := make([]byte, 1)
	if _, err := io.CopyN(client, server, int64(f.after)); err != nil {
		return false
	}
	if _, err := io.ReadFull(server, next); err != nil {
		return false
	}
	if f.struck.Add(1) <= f.times && !f.strike(next, clientGone) {
		return false
	}
	_, err := client.Write(next)
	return err == nil
}

func (w *wire) spoil(after int, times int32, strike func([]byte, <-chan struct{}) bool) *fault {
	f := &fault{after: after, times: times, strike: strike}
	w.fault.Store(f)
	return f
}

// withRoundTrip returns an address that leads to the server after a delay each way.
func withRoundTrip(tb testing.TB, server string, roundTrip time.Duration) string {
	if roundTrip == 0 {
		return server
	}
	return proxy(tb, server, func(client, server net.Conn) {
		go delay(server, client, roundTrip/2)
		delay(client, server, roundTrip/2)
	})
}

var packets = sync.Pool{New: func() any { return new([64 << 10]byte) }}

func delay(to, from net.Conn, by time.Duration) {
	type packet struct {
		data *[64 << 10]byte
		size int
		due  time.Time
	}
	inFlight := make(chan packet, 256)
	go func() {
		defer close(inFlight)
		for err := error(nil); err == nil; {
			p := packet{data: packets.Get().(*[64 << 10]byte)}
			p.size, err = from.Read(p.data[:])
			p.due = time.Now().Add(by)
			inFlight <- p
		}
	}()
	for p := range inFlight {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data[:p.size])
		packets.Put(p.data)
	}
	_ = to.Close()
}

// gateway is an HTTP proxy that can answer in a server's place.
type gateway struct {
	addr      string
	hook      atomic.Pointer[hook]
	downloads atomic.Int32
	listings  atomic.Int32
}

type hook func(w http.ResponseWriter, r *http.Request, server http.Handler)

func newGateway(tb testing.TB, server string) *gateway {
	g := &gateway{}
	upstream := reverseProxy(tb, server)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isListing(r) {
			g.listings.Add(1)
		} else if r.Method == http.MethodGet {
			g.downloads.Add(1)
		}
		if h := g.hook.Load(); h != nil {
			(*h)(w, r, upstream)
		} else {
			upstream.ServeHTTP(w, r)
		}
	}))
	tb.Cleanup(front.Close)
	g.addr = front.Listener.Addr().String()
	return g
}

// reverseProxy keeps the Host header, which is signed.
func reverseProxy(tb testing.TB, server string) http.Handler {
	transport := &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 128}
	tb.Cleanup(transport.CloseIdleConnections)
	p := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: server})
	p.Transport, p.ErrorLog = transport, log.New(io.Discard, "", 0)
	return p
}

func (g *gateway) intercept(h hook) { g.hook.Store(&h) }

func isListing(r *http.Request) bool {
	return r.URL.Query().Has("list-type") || strings.HasSuffix(r.URL.Path, "/o")
}

func isLaterPage(r *http.Request) bool {
	q := r.URL.Query()
	return q.Get("continuation-token")+q.Get("start-after")+q.Get("pageToken") != ""
}

// editListings makes the server seem to hold what it would refuse to store.
func (g *gateway) editListings(oldnew ...string) {
	g.intercept(editingListings(oldnew...))
}

func editingListings(oldnew ...string) hook {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if !isListing(r) {
			server.ServeHTTP(w, r)
			return
		}
		answer := &httptest.ResponseRecorder{Body: &bytes.Buffer{}}
		server.ServeHTTP(answer, r)
		_, _ = strings.NewReplacer(oldnew...).WriteString(w, answer.Body.String())
	}
}
