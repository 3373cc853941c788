package files

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFileLargerThanS3TakesIsRefusedAndItsPartsAreDropped(t *testing.T) {
	var last atomic.Pointer[string] // method
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		last.Store(&r.Method)
		fmt.Fprint(w, "<R></R>")
	}))
	defer server.Close()
	b := newBucket("bucket", "", S3Config{Endpoint: server.URL, AccessKey: "key", SecretKey: "secret"}, nil)
	defer b.Close()
	client, err := b.connect()
	require.NoError(t, err)
	finish := func(size int) error {
		u := b.newUpload(t.Context(), client, "a")
		u.id, u.parts = new("1"), make([]types.CompletedPart, maxParts-1)
		_, _ = u.Write(make([]byte, size)) // Commit repeats any error.
		return u.Commit()
	}

	require.NoError(t, finish(partSize))
	assert.Equal(t, http.MethodPost, *last.Load())
	for _, size := range []int{partSize + 1, 2*partSize + 1} { // met by Commit, and by Write
		require.ErrorContains(t, finish(size), "a file in S3 can have at most 48 GiB")
		assert.Equal(t, http.MethodDelete, *last.Load())
	}
}
