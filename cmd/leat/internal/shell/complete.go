package shell

import (
	"regexp"
	"slices"
	"strings"

	"github.com/leatdb/leat/cmd/leat/internal/output"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

var (
	// starts are the words that may begin a statement.
	starts = strings.Fields(`ALTER CREATE DELETE DESCRIBE DROP ERASE EXPLAIN FROM INSERT PIVOT SELECT SHOW STREAM
		SUMMARIZE TRUNCATE UNPIVOT UPDATE VALUES WITH`)
	keywords = strings.Fields(`ADD ATTRIBUTE AXIS BEFORE BETWEEN BIGINT BLOB BOOLEAN CASCADE COLUMN DATE DECIMAL DOUBLE
		ENTITY EXCLUDE EXISTS FLOAT FULL HISTORICAL HUGEINT IDENTITY IGNORE ILIKE INDEX INNER INSERT INTEGER INTERVAL
		JOIN JSON KEY LEFT LIKE MATERIALIZED OVER PARTITION REPLACE RESUME RETENTION RETIRE REVIVE RIGHT SET STREAM
		SUBSCRIPTION TABLES TEXT TIMESTAMP TIMESTAMPTZ TRANSFORM TRIM UBIGINT UUID VALUES VERSION VIEW`)
	// reserved are the keywords that must be quoted when they are used as names.
	reserved = strings.Fields(`ALL AND ANY ARRAY AS ASC AT BY CASE CAST CHECK COLUMN CREATE DEFAULT DESC DESCRIBE
		DISTINCT DO ELSE END EXCEPT FALSE FOR FROM GROUP HAVING IN INTERSECT INTO IS LIMIT NOT NULL OFFSET ON ONLY OR
		ORDER PRIMARY QUALIFY REFERENCES SELECT SHOW TABLE THEN TO TRUE UNION UNIQUE USING WHEN WHERE WINDOW WITH`)
	beforeRelation = strings.Fields("FROM JOIN INTO UPDATE DESCRIBE")
	systemColumns  = []string{messages.SeqColumn, messages.CommitColumn, messages.TimeColumn, messages.IDColumn}
	bareName       = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)
)

// complete returns the word that text ends in, and what may replace it. after is the rest of the line.
//
// A tab in pasted text cannot be told from the key, so one after a whole word, or where
// nothing could be meant, is a space.
func complete(text, after string, relations []messages.Relation) (word string, choices []string) {
	typed, ok := statement.Typing(text)
	if indenting := strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:]) == ""; !ok || indenting {
		return "", []string{" "}
	}
	word, previous := typed.Word, ""
	if n := len(typed.Before); n > 0 {
		previous = strings.ToUpper(typed.Before[n-1])
	}
	var names, words []string
	switch {
	case previous == "":
		words = starts
	case slices.Contains(beforeRelation, previous):
		names = relationNames(relations)
	case previous == "AS" && word != "": // what follows is a new name, or else a type or a query
		words = slices.Concat(keywords, starts)
	case previous == ".":
		names = columnsOf(relations, typed.Before[max(len(typed.Before)-2, 0)], text+after)
	case word == "", namesNewColumn(typed.Before):
	default:
		names = append(columnsOf(relations, "", text+after), relationNames(relations)...)
		words = slices.Concat(keywords, reserved)
	}
	if previous != "" || word != "" {
		choices = starting(word, names, words)
	}
	isWord := func(choice string) bool { return strings.EqualFold(choice, word) }
	if len(choices) == 0 || slices.ContainsFunc(choices, isWord) {
		return word, []string{word + " "}
	}
	return word, choices
}

func namesNewColumn(before []string) bool {
	last := before[len(before)-1]
	endsColumns := func(token string) bool { return strings.EqualFold(token, "AS") || strings.EqualFold(token, "ON") }
	return strings.EqualFold(before[0], "CREATE") && (last == "(" || last == ",") &&
		!slices.ContainsFunc(before, endsColumns)
}

// starting spells the names that start with a word, and the keywords that do, in its case.
func starting(word string, names, words []string) (choices []string) {
	start, quoted := strings.CutPrefix(strings.ToLower(word), `"`)
	for _, name := range names {
		hidden := start == "" && slices.Contains(systemColumns, name)
		if hidden || !strings.HasPrefix(strings.ToLower(name), start) || output.Escape(name) != name {
			continue
		}
		if quoted || !bareName.MatchString(name) || slices.Contains(reserved, strings.ToUpper(name)) {
			name = messages.QuoteName(name)
		}
		choices = append(choices, name)
	}
	for _, keyword := range words {
		lower := strings.ToLower(keyword)
		if word == start {
			keyword = lower
		}
		if !quoted && strings.HasPrefix(lower, start) {
			choices = append(choices, keyword)
		}
	}
	slices.Sort(choices)
	return slices.Compact(choices)
}

func relationNames(relations []messages.Relation) (names []string) {
	for _, r := range relations {
		names = append(names, r.Name)
	}
	return names
}

// columnsOf returns the columns of the relation that a qualifier names, or else of those
// that a statement mentions, or else of all.
func columnsOf(relations []messages.Relation, qualifier, sql string) []string {
	mentioned := statement.Reads("FROM " + sql)
	qualified := statement.Reads("FROM " + qualifier)
	for _, meant := range []func(string) bool{qualified, mentioned, func(string) bool { return true }} {
		var names []string
		for _, r := range relations {
			for i := 0; i < len(r.Columns) && meant(r.Name); i++ {
				names = append(names, r.Columns[i].Name)
			}
		}
		if len(names) > 0 {
			return append(names, systemColumns...)
		}
	}
	return nil
}
