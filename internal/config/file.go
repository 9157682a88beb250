package config

import "errors"

func readFile(*Config, func(string) (string, bool)) error { return errors.ErrUnsupported }
