// Package cloud is the SDK of lab/fake_cloud.py.
package cloud

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

type Client struct{ URL string }

type Disk struct {
	ID string `json:"id"`
}

type DiskRequest struct {
	Size           int    `json:"size"`
	IdempotencyKey string `json:"idempotency_key"`
}

type statusError int

func (e statusError) Error() string { return fmt.Sprintf("the cloud answered %d", int(e)) }

func IsNotFound(err error) bool { return errors.Is(err, statusError(http.StatusNotFound)) }

func IsAlreadyExists(err error) bool { return errors.Is(err, statusError(http.StatusConflict)) }

func (c *Client) Ping(ctx context.Context) error {
	return c.call(ctx, "ping", struct{}{}, new(any))
}

func (c *Client) CreateBucket(ctx context.Context, name string) error {
	return c.call(ctx, "create_bucket", map[string]string{"name": name}, new(any))
}

func (c *Client) DeleteBucket(ctx context.Context, name string) error {
	return c.call(ctx, "delete_bucket", map[string]string{"name": name}, new(any))
}

func (c *Client) CreateDisk(ctx context.Context, request DiskRequest) (disk *Disk, err error) {
	err = c.call(ctx, "create_disk", request, &disk)
	return disk, err
}

func (c *Client) AttachPolicy(ctx context.Context, disk, policy string) error {
	return c.call(ctx, "attach_policy", map[string]string{"disk": disk, "policy": policy}, new(any))
}

func (c *Client) call(ctx context.Context, operation string, arguments, result any) error {
	body, err := json.Marshal(arguments)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL+"/"+operation, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return statusError(response.StatusCode)
	}
	return json.NewDecoder(response.Body).Decode(result)
}
