package main

import (
	"fmt"
	"os"

	"github.com/cepd/cepd/checkpoint"
)

func readSavepoint(path string) (checkpoint.Savepoint, error) {
	file, err := os.Open(path)
	if err != nil {
		return checkpoint.Savepoint{}, fmt.Errorf("savepoint: %w", err)
	}
	defer file.Close()
	savepoint, err := checkpoint.ReadSavepoint(file)
	if err != nil {
		return savepoint, fmt.Errorf("savepoint %s: %w", path, err)
	}
	return savepoint, nil
}
