package node

import "testing"

func TestTranslate(t *testing.T) {
	root := rootfs{pod: "/tmp/pod", dir: "/tmp/pod/R", mounts: []string{"/data", "/tmp"}}
	for text, want := range map[string]string{
		"/data":                    "/tmp/pod/R/data",
		"--in=/data/a,/data/b":     "--in=/tmp/pod/R/data/a,/tmp/pod/R/data/b",
		"cat '/data/a' >/tmp/b":    "cat '/tmp/pod/R/data/a' >/tmp/pod/R/tmp/b",
		"unix:///data/s":           "unix:///tmp/pod/R/data/s",
		"/database /data.d":        "",
		"/srv/data ./data":         "",
		"https://data/ a:80/data":  "",
		"$ROOT/data ${ROOT}/data":  "",
		"/tmp/pod/R/data/resolved": "",
	} {
		if want == "" {
			want = text
		}
		if got := root.translate(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestBelow_StaysBelow(t *testing.T) {
	if got := below("/root", "a/../../../b"); got != "/root/b" {
		t.Errorf("got %s", got)
	}
}
