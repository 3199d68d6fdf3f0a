# One set of build flags everywhere, so that every target shares Go's build cache.
export CGO_ENABLED := 0
export GOFLAGS := -buildvcs=false -trimpath -tags=disable_grpc_modules

.PHONY: build
build:
	go build -ldflags '-s -w' -o bin/pvkeeper ./cmd/pvkeeper
