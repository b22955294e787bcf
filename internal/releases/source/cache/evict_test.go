package cache

import (
	"os"
	"testing"
	"time"
)

func TestEvict_RemovesWhatWasUsedLeastRecently(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	var digests []string
	for i, text := range []string{"oldest, but read again", "old", "newer"} {
		digests = append(digests, Put([]byte(text)))
		path, _ := place("blobs", digests[i])
		if err := os.Chtimes(path, time.Time{}, time.Now().AddDate(0, 0, i-10)); err != nil {
			t.Fatal(err)
		}
	}
	Get(digests[0])
	yesterday := time.Now().AddDate(0, 0, -1)
	Evict(2*blockSize, yesterday)
	for i, want := range []bool{true, false, true} {
		if _, found := Get(digests[i]); found != want {
			t.Errorf("entry %d is there: %t, want %t", i, found, want)
		}
	}
	Evict(0, yesterday)
	if _, found := Get(digests[0]); !found {
		t.Error("an entry that is in use was evicted")
	}
}
