# The same image as "make image" packs without Docker.
FROM --platform=$BUILDPLATFORM docker.io/library/golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN GOOS=linux GOARCH=$TARGETARCH make build

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/bin/pvkeeper /pvkeeper
USER 65532:65532
ENTRYPOINT ["/pvkeeper"]
