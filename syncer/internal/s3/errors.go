package s3

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/minio/minio-go/v7"

	"github.com/pvkeeper/pvkeeper/internal/syncreport"
	"github.com/pvkeeper/pvkeeper/internal/text"
	"github.com/pvkeeper/pvkeeper/syncer/internal/source"
)

// explain gives an error its reason.
func (b *bucket) explain(err error) error {
	answer, ok := errors.AsType[minio.ErrorResponse](err)
	if !ok {
		return source.NetworkError(err)
	}
	message := fmt.Sprintf("%s: %s", answer.Code, text.Cut(answer.Message, 300))
	switch answer.Code {
	case "NoSuchKey", "PreconditionFailed", "InvalidRange":
		return source.ErrChanged
	case "NoSuchBucket":
		return syncreport.Failf(syncreport.SourceNotFound, "there is no bucket %s at %s; check its name and the endpoint", b.name, b.endpoint)
	case "InvalidObjectState":
		return syncreport.Failf(syncreport.ObjectArchived, "it is archived; restore it, or --exclude it")
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken", "InvalidTokenId":
		return source.BadCredentialsf("the server refused the credentials: %s", message)
	case "RequestTimeout", "SlowDown", "InternalError":
		return source.Unavailable(errors.New(message))
	}
	switch {
	case source.TransientStatus(answer.StatusCode):
		return source.Unavailable(errors.New(message))
	case answer.StatusCode == http.StatusForbidden || answer.StatusCode == http.StatusUnauthorized:
		return source.Denied(message, b.credentials == nil)
	default:
		return syncreport.Failf(syncreport.SourceRefused, "%s answered %s", b.endpoint, message)
	}
}
