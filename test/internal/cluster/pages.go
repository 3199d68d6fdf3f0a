package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

// Response is a pod's answer to a request.
type Response struct {
	Status     int
	ETag, Body string
}

// Ask requests a path from port 80 of a pod, on a connection of its own.
func Ask(ctx context.Context, pod *corev1.Pod, path string) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+pod.Status.PodIP+path, http.NoBody)
	if err != nil {
		return Response{}, err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return Response{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return Response{response.StatusCode, response.Header.Get("ETag"), string(body)}, err
}

// Fetch gets a page from a pod. Any status but 200 is an error.
func Fetch(pod *corev1.Pod, path string) (string, error) {
	response, err := Ask(context.Background(), pod, path)
	if err == nil && response.Status != http.StatusOK {
		return "", fmt.Errorf("%s of pod %s: status %d", path, pod.Name, response.Status)
	}
	return response.Body, err
}

// Page requires a page of a pod. It waits only for the server to listen, never for another answer.
func (s *Sandbox) Page(pod *corev1.Pod, path string) (page string) {
	s.t.Helper()
	require.NotEmpty(s.t, pod.Status.PodIP, "the address of pod %s", pod.Name)
	Eventually(s.t, "nginx to answer", func() (err error) {
		if page, err = Fetch(pod, path); err != nil && !errors.Is(err, syscall.ECONNREFUSED) {
			return GiveUp(err)
		}
		return err
	})
	return page
}
