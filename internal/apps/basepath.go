package apps

import "context"

type basePathKey struct{}

// WithBasePath records the prefix, such as "/spark", under which a proxy shows this server.
func WithBasePath(ctx context.Context, path string) context.Context {
	return context.WithValue(ctx, basePathKey{}, path)
}

// BasePath returns what every link must begin with: "" or a path with no final slash.
func BasePath(ctx context.Context) string {
	path, _ := ctx.Value(basePathKey{}).(string)
	return path
}
