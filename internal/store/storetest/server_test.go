package storetest

import (
	"os"
	"testing"
)

func TestServer_KeepsCommitsThroughACrashAndLeavesNothing(t *testing.T) {
	s, err := Start("")
	require(t, err)
	require(t, s.execute("CREATE TABLE kept (n int)"))
	require(t, s.Crash())
	if s.execute("SELECT 1") == nil {
		t.Error("it answers after a crash")
	}
	require(t, s.Restart())
	require(t, s.execute("SELECT n FROM kept"))
	require(t, s.Close())
	if _, err := os.Stat(s.dir); !os.IsNotExist(err) {
		t.Errorf("its folder is still there: %v", err)
	}
}
