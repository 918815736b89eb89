package testbed

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// PostgresVersion is the version of PostgreSQL that the testbed installs.
const PostgresVersion = "17"

// PostgresUser needs no password, and has a database of the same name.
const PostgresUser = "postgres"

// A Postgres is a PostgreSQL server that allows logical replication.
type Postgres struct {
	*Process
	// Port is where it listens on 127.0.0.1.
	Port string

	psql string
}

// InstallPostgres is [Install] for PostgreSQL, with micromamba.
func InstallPostgres(ctx context.Context) (Installation, error) {
	return install(ctx, func(in Installation) []component {
		return []component{condaComponent("PostgreSQL "+PostgresVersion, in.postgresDir(), "postgresql="+PostgresVersion)}
	})
}

func (in Installation) postgresDir() string {
	return filepath.Join(in.Dir, "postgresql-"+PostgresVersion)
}

// StartPostgres starts a server with an empty database.
func (b *Bed) StartPostgres(ctx context.Context) (*Postgres, error) {
	in, err := InstallPostgres(ctx)
	if err != nil {
		return nil, err
	}
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	p, err := b.newProcess("postgres")
	if err != nil {
		return nil, err
	}
	if err := p.avoidRoot(); err != nil {
		return nil, err
	}

	programs, data := filepath.Join(in.postgresDir(), "bin"), filepath.Join(p.dir, "data")
	initdb := exec.CommandContext(ctx, filepath.Join(programs, "initdb"),
		"--pgdata", data, "--username", PostgresUser, "--auth", "trust", "--encoding", "UTF8", "--no-locale", "--no-sync")
	initdb.Dir, initdb.SysProcAttr = p.dir, &syscall.SysProcAttr{Credential: p.user}
	if output, err := initdb.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w\n%s", err, output)
	}

	server := &Postgres{Process: p, Port: portOf(addr), psql: filepath.Join(programs, "psql")}
	p.argv = []string{
		filepath.Join(programs, "postgres"), "-D", data, "--port=" + server.Port,
		"--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--wal_level=logical", "--timezone=UTC", "--fsync=off",
		"--dynamic_shared_memory_type=mmap", // A server that is killed would leave files in /dev/shm.
	}
	p.ready = func(ctx context.Context) error {
		_, err := server.Run(ctx, "SELECT 1")
		return err
	}
	if err := p.Start(ctx); err != nil {
		return nil, err
	}
	return server, nil
}

// Run gives a script to psql, which commits each statement by itself and stops at the first error.
// It returns what the queries printed, without headings.
func (p *Postgres) Run(ctx context.Context, script string) ([]byte, error) {
	psql := exec.CommandContext(ctx, p.psql, "--host=127.0.0.1", "--port="+p.Port, "--username="+PostgresUser,
		"--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1")
	var complaints bytes.Buffer
	// The caller's own PG* variables could name another server, or change how values are printed.
	psql.Env = []string{"PGCLIENTENCODING=UTF8"}
	psql.Stdin, psql.Stderr = strings.NewReader(script), &complaints
	output, err := psql.Output()
	if err != nil {
		return nil, fmt.Errorf("psql: %w\n%s", err, &complaints)
	}
	return output, nil
}
