//go:build cgo

package duck

import (
	"context"
	"fmt"
	"sync"
	"unicode/utf8"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/leatdb/leat/messages"
)

// Config is what a database may use.
type Config struct {
	Memory    int64  // bytes held before it spills
	Spill     int64  // bytes spilled before a statement fails
	SpillDir  string // a folder that exists; if empty, nothing spills
	FileDir   string // the one folder whose files it may read, as an absolute path; may be empty
	OneThread bool   // each statement runs on its caller's thread alone
}

// DB is one DuckDB instance. It is safe for concurrent use.
type DB struct {
	handle  capi.Database
	config  Config
	idle    chan *Conn
	closing sync.WaitGroup // for the connections that were released with calls abandoned
}

const idleConnections = 8

// Open starts an instance that reads no other files, loads no extensions and changes no settings.
func Open(config Config) (*DB, error) {
	if !utf8.ValidString(config.SpillDir) { // which DuckDB would refuse to start with
		config.SpillDir = ""
	}
	var options capi.Config
	defer capi.DestroyConfig(&options)
	if capi.CreateConfig(&options) == capi.StateError {
		return nil, messages.ErrUnavailable.Errorf("cannot configure DuckDB")
	}
	settings := [][2]string{
		{"memory_limit", fmt.Sprintf("%dB", config.Memory)},
		{"temp_directory", config.SpillDir},
		{"autoinstall_known_extensions", "false"},
		{"autoload_known_extensions", "false"},
		{"allow_community_extensions", "false"},
		{"allow_persistent_secrets", "false"},
		// Otherwise one query that trips a bug in DuckDB fails every later one.
		{"disable_database_invalidation", "true"},
	}
	if config.OneThread {
		settings = append(settings, [2]string{"threads", "1"})
	}
	for _, option := range settings {
		if capi.SetConfig(options, option[0], option[1]) == capi.StateError {
			return nil, messages.ErrInvalid.Errorf("DuckDB refuses %q as its %s", option[1], option[0])
		}
	}
	db := &DB{config: config, idle: make(chan *Conn, idleConnections)}
	var failure string
	if capi.OpenExt("", &db.handle, options, &failure) == capi.StateError {
		return nil, messages.ErrUnavailable.Errorf("cannot start DuckDB: %s", failure)
	}
	if err := db.configure(); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// textsMacro is how a rewritten query spells a long list as one constant.
const textsMacro = `CREATE MACRO _leat_texts(texts) AS from_json(texts, '["VARCHAR"]');`

// configure makes the settings that need a running instance, and forbids any more. The
// zone and the calendar would otherwise come from the host. Its caches of files are off,
// since they keep an entry for every segment that was ever read, even after it is removed.
func (db *DB) configure() error {
	conn, err := db.Connect()
	if err != nil {
		return err
	}
	defer conn.Release()
	if err := conn.replaceTextCasts(); err != nil {
		return err
	}
	if err := conn.defineCostCheck(); err != nil {
		return err
	}
	if err := conn.defineTypeCheck(); err != nil {
		return err
	}
	if err := conn.defineFeeds(); err != nil {
		return err
	}
	// Given at the start, this would have no effect, and DuckDB would spill into nine tenths of the free space.
	spill := fmt.Sprintf("SET GLOBAL max_temp_directory_size = '%dB';", db.config.Spill)
	return conn.Exec(context.Background(), db.allowFiles()+textsMacro+spill+`
		SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian';
		SET GLOBAL parquet_metadata_cache = false; SET GLOBAL enable_external_file_cache = false;
		SET GLOBAL enable_external_access = false; SET GLOBAL lock_configuration = true`)
}

// Connect returns a connection for the caller alone, until it is released.
func (db *DB) Connect() (*Conn, error) {
	select {
	case conn := <-db.idle:
		return conn, nil
	default:
	}
	conn := &Conn{db: db, plans: map[*Repeated]keptPlan{}}
	if capi.Connect(db.handle, &conn.handle) == capi.StateError {
		return nil, messages.ErrUnavailable.Errorf("cannot connect to DuckDB")
	}
	return conn, nil
}

// Close stops the instance. Every connection must have been released.
// It waits for the statements that were cancelled and have not yet stopped.
func (db *DB) Close() {
	db.closing.Wait()
	for len(db.idle) > 0 {
		(<-db.idle).close()
	}
	capi.Close(&db.handle)
}
