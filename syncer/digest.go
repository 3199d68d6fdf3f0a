package syncer

import (
	"bytes"
	"crypto/md5" // It is what the object stores name content by, so one tree has one revision in all of them.
	"encoding/hex"
	"hash"

	"github.com/pvkeeper/pvkeeper/internal/syncreport"
	"github.com/pvkeeper/pvkeeper/syncer/internal/source"
	"github.com/pvkeeper/pvkeeper/syncer/internal/store"
)

var (
	gzipMagic = []byte{0x1f, 0x8b}

	errChecksum = syncreport.Failf(syncreport.ChecksumMismatch,
		"what arrived does not match the source's checksum; look for a faulty proxy, or upload it again")
)

// digest works out, in one pass, all that we need to know of a file's bytes.
type digest struct {
	size int64
	head []byte
	crc  hash.Hash32
	// Each of these is nil when it is not needed.
	md5      hash.Hash
	verifier *verifier
}

func newDigest(checksum *source.Checksum, needContent bool) *digest {
	d := &digest{crc: store.NewCRC()}
	if needContent {
		d.md5 = md5.New()
	}
	if checksum != nil {
		d.verifier = &verifier{Checksum: *checksum, hash: checksum.New()}
	}
	return d
}

func (d *digest) Write(p []byte) (int, error) {
	d.size += int64(len(p))
	d.head = append(d.head, p[:min(len(p), len(gzipMagic)-len(d.head))]...)
	_, _ = d.crc.Write(p)
	if d.md5 != nil {
		_, _ = d.md5.Write(p)
	}
	if d.verifier != nil {
		d.verifier.write(p)
	}
	return len(p), nil
}

func (d *digest) content() string { return "md5:" + hex.EncodeToString(d.md5.Sum(nil)) }

func (d *digest) isGzip() bool { return bytes.Equal(d.head, gzipMagic) }

func (d *digest) verify() error {
	if d.verifier != nil && !bytes.Equal(d.verifier.sum(), d.verifier.Want) {
		return errChecksum
	}
	return nil
}

// verifier computes a source's checksum. It uses up Parts as it goes.
type verifier struct {
	source.Checksum
	hash     hash.Hash
	inPart   int64
	partSums []byte
}

func (v *verifier) write(p []byte) {
	for len(v.Parts) > 0 && v.inPart+int64(len(p)) >= v.Parts[0] {
		rest := v.Parts[0] - v.inPart
		_, _ = v.hash.Write(p[:rest])
		v.partSums = v.hash.Sum(v.partSums)
		v.hash.Reset()
		v.Parts, v.inPart, p = v.Parts[1:], 0, p[rest:]
	}
	v.inPart += int64(len(p))
	_, _ = v.hash.Write(p)
}

func (v *verifier) sum() []byte {
	if v.Parts == nil {
		return v.hash.Sum(nil)
	}
	v.write(nil) // An empty last part.
	outer := v.New()
	_, _ = outer.Write(v.partSums)
	return outer.Sum(nil)
}
