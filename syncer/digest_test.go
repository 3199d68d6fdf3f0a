package syncer

import (
	"crypto/sha256"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pvkeeper/pvkeeper/syncer/internal/source"
)

func TestAChecksumOfPartsDoesNotDependOnHowTheBytesArrive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var whole, sums []byte
		checksum := source.Checksum{New: sha256.New}
		for _, part := range rapid.SliceOfN(rapid.SliceOf(rapid.Byte()), 1, 5).Draw(t, "parts") {
			sum := sha256.Sum256(part)
			whole, sums, checksum.Parts = append(whole, part...), append(sums, sum[:]...), append(checksum.Parts, int64(len(part)))
		}
		want := sha256.Sum256(sums)
		checksum.Want = want[:]
		verify := func() error {
			d := newDigest(&checksum, false)
			for piece := range slices.Chunk(whole, rapid.IntRange(1, 9).Draw(t, "size")) {
				_, _ = d.Write(piece)
			}
			return d.verify()
		}
		require.NoError(t, verify())
		if len(whole) > 0 {
			whole[rapid.IntRange(0, len(whole)-1).Draw(t, "flip")] ^= 1
			require.ErrorIs(t, verify(), errChecksum)
		}
	})
}
