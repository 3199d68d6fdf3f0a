package gcs

import (
	"context"
	"errors"
	"io"
	"net/http"

	"cloud.google.com/go/auth"

	"github.com/pvkeeper/pvkeeper/syncer/internal/source"
)

// transport adds the access token, and stops the library from reopening a broken body for ever.
type transport struct {
	base *http.Transport
	// credentials is nil for anonymous access.
	credentials *auth.Credentials
}

func newTransport(ctx context.Context, config source.Config, atGoogle bool) (*transport, error) {
	base, err := config.Transport()
	if err != nil {
		return nil, err
	}
	found, err := findCredentials(ctx, config.Credentials, &http.Client{Transport: base}, atGoogle)
	return &transport{base, found}, err
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	read, _ := request.Context().Value(readKey{}).(*watchedBody)
	if read != nil && read.broken != nil {
		return nil, source.NetworkError(read.broken)
	}
	request, err := t.authorize(request)
	if err != nil {
		return nil, err
	}
	response, err := t.base.RoundTrip(request)
	if err == nil && read != nil {
		read.ReadCloser, response.Body = response.Body, read
	}
	return response, err
}

func (t *transport) authorize(request *http.Request) (*http.Request, error) {
	// A request with a Response follows a redirect, perhaps to another host.
	if t.credentials == nil || request.Response != nil {
		return request, nil
	}
	token, err := t.credentials.Token(request.Context())
	if err != nil {
		return nil, explainToken(err)
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+token.Value)
	return request, nil
}

type readKey struct{}

// withOneRequest makes a read fail when its body breaks.
func withOneRequest(ctx context.Context) context.Context {
	return context.WithValue(ctx, readKey{}, &watchedBody{})
}

type watchedBody struct {
	io.ReadCloser
	broken error
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		b.broken = err
	}
	return n, err
}
