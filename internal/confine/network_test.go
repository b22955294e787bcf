package confine

import (
	"net/netip"
	"strings"
	"testing"
)

func TestIsPublic(t *testing.T) {
	for addresses, want := range map[string]bool{
		"192.0.2.1 2001:db8::1": true,
		"127.0.0.1 ::1 :: 0.0.0.1 10.1.2.3 ::ffff:10.1.2.3 100.64.0.1 169.254.1.1 fe80::1%eth0 fd12::1 64:ff9b::a01:203": false,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if IsPublic(netip.MustParseAddr(address)) != want {
				t.Errorf("%s: want %t", address, want)
			}
		}
	}
}
