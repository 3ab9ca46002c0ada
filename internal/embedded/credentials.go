package embedded

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	secretFile = "secret"
	tokenFile  = "admin_token"
	// minKeptLength tells a file that was cut short from a credential.
	minKeptLength = 32
)

// Token returns the admin token that a gateway keeps in dataDir.
func Token(dataDir string) (string, error) {
	token, err := read(filepath.Join(dataDir, tokenFile))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("there is no admin token in %s yet; start stockgate serve with this config first", dataDir)
	}
	return token, err
}

// keep fills an empty credential from its file, which it makes if there is none.
func keep(credential *string, dataDir, name string) (err error) {
	if *credential != "" {
		return nil
	}
	path := filepath.Join(dataDir, name)
	if *credential, err = read(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	*credential = rand.Text() + rand.Text()
	if err := WriteFile(path, []byte(*credential+"\n")); err != nil {
		return fmt.Errorf("keep %s: %w", path, err)
	}
	return nil
}

func read(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	credential := strings.TrimSpace(string(text))
	if len(credential) < minKeptLength {
		return "", fmt.Errorf("%s has fewer than %d characters; delete it and a new one is made at the next start", path, minKeptLength)
	}
	return credential, nil
}

// WriteFile leaves the whole file or none, also after a crash.
func WriteFile(path string, text []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path))
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}
