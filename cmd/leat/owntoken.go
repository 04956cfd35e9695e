package main

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// tokenFileName is in the store's directory. A backup does not copy it.
const tokenFileName = "leat.token"

// ownToken is the token of a server that was given none. It is kept, so that clients reconnect after a restart.
type ownToken struct {
	text, path string
	saved      bool
	shared     bool // it is that of the node's folder of certificates
}

// loadOwnToken returns the token that is kept in a directory, or a new one that has yet to be saved.
func loadOwnToken(dir string) (*ownToken, error) {
	path := filepath.Join(dir, tokenFileName)
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return &ownToken{text: rand.Text(), path: path}, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || !isPrivate(info):
		return nil, messages.ErrInvalid.Errorf("%q is not a file of this user's alone, so others may know its token: "+
			"remove it to have a new one made, or name it with --token-file", path)
	}
	tokens, err := readTokens(path, "")
	if err != nil {
		return nil, amend(err, ": remove it to have a new one made")
	}
	return &ownToken{text: tokens[0], path: path, saved: true}, nil
}

// shareWith makes a new token the one in a folder of certificates, if that has any. So a client can use every node.
func (t *ownToken) shareWith(certs string) error {
	path := filepath.Join(certs, tokenFileName)
	if _, err := os.Stat(path); certs == "" || err != nil {
		return nil //nolint:nilerr // opening the node reports a folder that it cannot use
	}
	tokens, err := readTokens(path, "")
	if err != nil {
		return err
	}
	if !t.saved {
		t.text = tokens[0]
	}
	t.shared = t.text == tokens[0]
	return nil
}

// reread returns the token that the file has now.
func (t *ownToken) reread() ([]string, error) {
	now, err := loadOwnToken(filepath.Dir(t.path))
	if err != nil {
		return nil, err
	}
	return []string{now.text}, now.save()
}

func (t *ownToken) save() error {
	if t.saved {
		return nil
	}
	return replaceFile(t.path, 0o600, disk.SyncDir, func(w io.Writer) error {
		_, err := io.WriteString(w, t.text+"\n")
		return err
	})
}

// isSharedLog reports whether what is written to w is kept where other users may read it.
func isSharedLog(w io.Writer) bool {
	f, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := f.Stat()
	if err != nil {
		return true
	}
	systemJournal := info.Mode()&fs.ModeSocket != 0 && os.Getenv("JOURNAL_STREAM") != ""
	return systemJournal || info.Mode().IsRegular() && !isPrivate(info)
}
