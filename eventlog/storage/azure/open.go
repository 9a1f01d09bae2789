package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/eventlog/storage/internal/hadoop"
	"github.com/sparklog/sparklog/eventlog/storage/internal/object"
	"github.com/sparklog/sparklog/eventlog/storage/internal/remote"
)

func init() {
	for _, scheme := range []string{"abfss", "abfs", "wasbs", "wasb"} {
		storage.Register(scheme, open)
	}
}

func open(_ context.Context, u *url.URL, c *conf.SparkConf) (storage.Store, error) {
	name := u.User.Username()
	if _, hasPassword := u.User.Password(); name == "" || u.Host == "" || hasPassword {
		return nil, fmt.Errorf("the URL must be %s://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH, with no credentials in it", u.Scheme)
	}
	s, err := hadoop.Load(c)
	if err != nil {
		return nil, err
	}
	dialer := remote.NewDialer()
	client, err := account{s, u.Host}.connect(name, azcore.ClientOptions{
		Transport: dialer.Client(),
		Retry: policy.RetryOptions{
			MaxRetries: int32(remote.Retries.MaxAttempts - 1), RetryDelay: remote.Retries.FirstDelay,
			MaxRetryDelay: remote.Retries.MaxDelay,
		},
	})
	if err != nil {
		return nil, errors.Join(err, dialer.Close())
	}
	return &object.Store{Bucket: bucket{client}, URL: u.Scheme + "://" + name + "@" + u.Host, Grows: true, Closer: dialer}, nil
}

// account reads the settings of one storage account.
type account struct {
	*hadoop.Settings
	host string
}

func (a account) blobHost() string { return strings.Replace(a.host, ".dfs.", ".blob.", 1) }

// key returns the spelling of a setting that applies: the account's own, under
// either of its hosts, or else the general one.
func (a account) key(general string) string {
	for _, host := range []string{a.host, a.blobHost(), strings.Replace(a.host, ".blob.", ".dfs.", 1)} {
		if a.Get(general+"."+host) != "" {
			return general + "." + host
		}
	}
	return general
}

func (a account) get(general string) string     { return a.Get(a.key(general)) }
func (a account) require(general string) string { return a.Require(a.key(general)) }

func (a account) connect(name string, options azcore.ClientOptions) (*container.Client, error) {
	endpoint := cmp.Or(a.get("fs.azure.blob.endpoint"), "https://"+a.blobHost())
	address := strings.TrimSuffix(endpoint, "/") + "/" + url.PathEscape(name)
	signature := cmp.Or(a.get("fs.azure.sas."+name), a.get("fs.azure.sas.fixed.token."+name), a.get("fs.azure.sas.fixed.token"))
	kind := "OAuth"
	if signature != "" {
		kind = "SAS"
	} else if a.get("fs.azure.account.key") != "" {
		kind = "SharedKey"
	}
	kind = a.OneOf(a.key("fs.azure.account.auth.type"), kind, "SharedKey", "SAS", "OAuth")
	if err := a.Err(); err != nil {
		return nil, err
	}
	clientOptions := &container.ClientOptions{ClientOptions: options}
	switch kind {
	case "SAS":
		if signature == "" {
			return nil, errors.New("fs.azure.sas.fixed.token must be set")
		}
		return container.NewClientWithNoCredential(address+"?"+strings.TrimPrefix(signature, "?"), clientOptions)
	case "SharedKey":
		accountName, _, _ := strings.Cut(a.host, ".")
		key, err := container.NewSharedKeyCredential(accountName, a.require("fs.azure.account.key"))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", a.key("fs.azure.account.key"), err)
		}
		if err := a.Err(); err != nil {
			return nil, err
		}
		return container.NewClientWithSharedKeyCredential(address, key, clientOptions)
	}
	identity, err := a.identity(azcore.ClientOptions{Transport: options.Transport})
	if err = cmp.Or(a.Err(), err); err != nil {
		return nil, err
	}
	return container.NewClient(address, identity, clientOptions)
}

// identity returns the SDK's counterpart of Hadoop's token provider.
func (a account) identity(options azcore.ClientOptions) (azcore.TokenCredential, error) {
	const (
		providers = "org.apache.hadoop.fs.azurebfs.oauth2."
		secret    = providers + "ClientCredsTokenProvider"
		managed   = providers + "MsiTokenProvider"
		workload  = providers + "WorkloadIdentityTokenProvider"
		oauth     = "fs.azure.account.oauth2."
	)
	switch a.OneOf(a.key("fs.azure.account.oauth.provider.type"), "", secret, managed, workload) {
	case secret:
		endpoint, err := url.Parse(a.require(oauth + "client.endpoint"))
		if err != nil {
			return nil, fmt.Errorf("%sclient.endpoint: %w", oauth, err)
		}
		tenant, _, _ := strings.Cut(strings.TrimPrefix(endpoint.Path, "/"), "/")
		options.Cloud.ActiveDirectoryAuthorityHost = endpoint.Scheme + "://" + endpoint.Host
		// The endpoint is the operator's choice, and need not be checked with the public cloud.
		return azidentity.NewClientSecretCredential(tenant, a.require(oauth+"client.id"), a.require(oauth+"client.secret"),
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	case managed:
		o := &azidentity.ManagedIdentityCredentialOptions{ClientOptions: options}
		if id := a.get(oauth + "client.id"); id != "" {
			o.ID = azidentity.ClientID(id)
		}
		return azidentity.NewManagedIdentityCredential(o)
	case workload:
		return azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
			ClientOptions: options, ClientID: a.get(oauth + "client.id"),
			TenantID: a.get(oauth + "msi.tenant"), TokenFilePath: a.get(oauth + "token.file"),
		})
	}
	return azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{ClientOptions: options})
}
