package statement

import (
	"errors"
	"strings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/suggest"
)

// barred are other databases' statements that Leat never runs, by their first word.
var barred = []struct {
	words  string
	reason string
}{
	{"COPY EXPORT IMPORT ATTACH DETACH", "SQL cannot read or write files"},
	{"INSTALL LOAD FORCE", "SQL cannot load extensions"},
	{"SET RESET PRAGMA USE", "SQL cannot change settings"},
	{"SAVEPOINT RELEASE", "a transaction has no savepoints"},
	{"PREPARE EXECUTE DEALLOCATE", "pass parameters along with the statement"},
	{"MERGE REPLACE", "write INSERT … ON CONFLICT, or INSERT OR REPLACE"},
	{"REFRESH", "a materialized view is kept up to date by itself"},
	{"LISTEN NOTIFY", "write to a stream, and follow it with STREAM SELECT"},
	{"CALL CHECKPOINT VACUUM ANALYZE COMMENT GRANT REVOKE LOCK DECLARE", "it is not one of Leat's statements"},
}

// firstWords are suggested for a word that starts no statement.
const firstWords = "SELECT WITH FROM STREAM EXPLAIN SHOW DESCRIBE SUMMARIZE " +
	"INSERT UPDATE DELETE TRUNCATE ERASE CREATE ALTER DROP"

// refuse says why the statement that starts here is not run.
func (p *parser) refuse() {
	for _, b := range barred {
		if p.is(strings.Fields(b.words)...) {
			p.invalid("%s is not allowed: %s", p.keyword(), b.reason)
			return
		}
	}
	hint := suggest.Hint(p.keyword(), strings.Fields(firstWords))
	p.expected("a query, EXPLAIN, SHOW, DESCRIBE, INSERT, UPDATE, DELETE, CREATE, ALTER or DROP")
	if refusal, ok := errors.AsType[*messages.Error](p.err); ok {
		refusal.Message += hint
	}
}

func (p *parser) unsupported(what string) {
	p.fail(messages.ErrUnsupported.Errorf("%s is not supported by this version", what))
}
