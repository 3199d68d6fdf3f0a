package servers

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"time"

	"github.com/fsouza/fake-gcs-server/fakestorage"
)

// GCS is fake-gcs-server, running in this process.
type GCS struct {
	Addr   string
	URL    string
	Server *fakestorage.Server
	http   *http.Server
}

// StartGCS serves Google Cloud Storage's APIs from memory, over plain HTTP.
func StartGCS(address string) (*GCS, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, err
	}
	g := &GCS{Addr: listener.Addr().String(), URL: "http://" + listener.Addr().String()}
	g.Server, err = fakestorage.NewServerWithOptions(fakestorage.Options{NoListener: true, ExternalURL: g.URL, PublicHost: g.Addr})
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	g.http = &http.Server{Handler: g.Server.HTTPHandler(), ReadHeaderTimeout: time.Minute}
	go func() { _ = g.http.Serve(listener) }()
	return g, nil
}

// Put stores an object, and makes its bucket if need be.
func (g *GCS) Put(_ context.Context, bucket, key string, data []byte) error {
	return g.Server.CreateObjectStreaming(fakestorage.StreamingObject{
		ObjectAttrs: fakestorage.ObjectAttrs{BucketName: bucket, Name: key},
		Content:     content{bytes.NewReader(data)},
	})
}

// Stop ends the server.
func (g *GCS) Stop() { _ = g.http.Close() }

type content struct{ *bytes.Reader }

func (content) Close() error { return nil }
