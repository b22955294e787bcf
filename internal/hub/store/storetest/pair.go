package storetest

import (
	"net/url"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep-fleet/lockstep/internal/hub/store/storetest/pgserver"
)

// Pair is a real primary, and its asynchronous standby.
type Pair struct {
	Primary, Standby *pgserver.Server

	t *testing.T
}

// NewPair starts both, for one test.
func NewPair(t *testing.T) Pair {
	p := Pair{t: t, Primary: Private(t)}
	p.Ask(p.Primary, "CREATE ROLE lockstep LOGIN")
	standby, err := p.Primary.Standby()
	p.Must(err)
	p.Standby = standby
	t.Cleanup(func() { p.Must(standby.Close()) })
	return p
}

// Ask returns the first value of a statement's result, if it has one.
func (p Pair) Ask(server *pgserver.Server, statement string) (answer string) {
	p.t.Helper()
	conn, err := pgx.Connect(p.t.Context(), server.URL())
	p.Must(err)
	defer func() { _ = conn.Close(p.t.Context()) }()
	results, err := conn.PgConn().Exec(p.t.Context(), statement).ReadAll()
	p.Must(err)
	if len(results[0].Rows) > 0 {
		answer = string(results[0].Rows[0][0])
	}
	return answer
}

// Must ends the test at an error.
func (p Pair) Must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// Database makes one for a user without privileges, and returns a URL that has both hosts.
func (p Pair) Database(name string, first, second *pgserver.Server) string {
	p.Ask(p.Primary, "CREATE DATABASE "+name+" OWNER lockstep")
	return "postgres://lockstep@/" + name + "?" + url.Values{"host": {first.Dir() + "," + second.Dir()}, "sslmode": {"disable"}}.Encode()
}

// Lag lets the standby catch up, and then hear of nothing more.
func (p Pair) Lag() {
	written := p.Ask(p.Primary, "SELECT pg_current_wal_flush_lsn()")
	p.await("SELECT pg_last_wal_replay_lsn() >= '" + written + "'")
	p.Ask(p.Standby, "ALTER SYSTEM SET primary_conninfo = ''")
	p.Ask(p.Standby, "SELECT pg_reload_conf()")
	p.await("SELECT count(*) = 0 FROM pg_stat_wal_receiver")
}

func (p Pair) await(condition string) {
	p.t.Helper()
	for deadline := time.Now().Add(time.Minute); p.Ask(p.Standby, condition) != "t"; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("the standby never came to say yes to %s", condition)
		}
	}
}
