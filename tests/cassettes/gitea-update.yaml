interactions:
- request:
    body: ''
    headers:
      accept:
      - application/vnd.github+json
      accept-encoding:
      - gzip, deflate
      connection:
      - keep-alive
      host:
      - 127.0.0.1:18080
      user-agent:
      - multivon-report/0.2.0
      x-github-api-version:
      - '2022-11-28'
    method: GET
    uri: http://127.0.0.1:18080/api/v1/repos/acme/shop/issues/1/comments?per_page=100
  response:
    body:
      string: '[{"id":2,"html_url":"http://127.0.0.1:18080/acme/shop/pulls/1#issuecomment-2","pull_request_url":"http://127.0.0.1:18080/acme/shop/pulls/1","issue_url":"","user":{"id":1,"login":"acme","login_name":"","source_id":0,"full_name":"","email":"acme@noreply.localhost","avatar_url":"http://127.0.0.1:18080/avatars/90cc86b006f7607b89d511f023a0f0b0","html_url":"http://127.0.0.1:18080/acme","language":"","is_admin":false,"last_login":"0001-01-01T00:00:00Z","created":"2027-01-04T14:56:51Z","restricted":false,"active":false,"prohibit_login":false,"location":"","website":"","description":"","visibility":"public","followers_count":0,"following_count":0,"starred_repos_count":0,"username":"acme"},"original_author":"","original_author_id":0,"body":"\u003c!--
        multivon-report suite=abc run=99 --\u003e\nolder","assets":[],"created_at":"2027-01-04T14:56:53Z","updated_at":"2027-01-04T14:56:53Z"}]

        '
    headers:
      access-control-expose-headers:
      - X-Total-Count
      cache-control:
      - max-age=0, private, must-revalidate, no-transform
      content-length:
      - '887'
      content-type:
      - application/json;charset=utf-8
      date:
      - Mon, 04 Jan 2027 14:56:53 GMT
      x-content-type-options:
      - nosniff
      x-frame-options:
      - SAMEORIGIN
      x-total-count:
      - '1'
    http_version: HTTP/1.1
    status:
      code: 200
      message: OK
- request:
    body: ''
    headers:
      accept:
      - application/vnd.github+json
      accept-encoding:
      - gzip, deflate
      connection:
      - keep-alive
      host:
      - 127.0.0.1:18080
      user-agent:
      - multivon-report/0.2.0
      x-github-api-version:
      - '2022-11-28'
    method: GET
    uri: http://127.0.0.1:18080/api/v1/user
  response:
    body:
      string: '{"id":1,"login":"acme","login_name":"","source_id":0,"full_name":"","email":"ci@example.com","avatar_url":"http://127.0.0.1:18080/avatars/90cc86b006f7607b89d511f023a0f0b0","html_url":"http://127.0.0.1:18080/acme","language":"","is_admin":false,"last_login":"1970-01-01T00:00:00Z","created":"2027-01-04T14:56:51Z","restricted":false,"active":true,"prohibit_login":false,"location":"","website":"","description":"","visibility":"public","followers_count":0,"following_count":0,"starred_repos_count":0,"username":"acme"}

        '
    headers:
      cache-control:
      - max-age=0, private, must-revalidate, no-transform
      content-length:
      - '518'
      content-type:
      - application/json;charset=utf-8
      date:
      - Mon, 04 Jan 2027 14:56:53 GMT
      x-content-type-options:
      - nosniff
      x-frame-options:
      - SAMEORIGIN
    http_version: HTTP/1.1
    status:
      code: 200
      message: OK
- request:
    body: "{\"body\":\"<!-- multivon-report suite=abc run=100 -->\\n## multivon-report
      \u2014 \U0001F6D1 NEEDS_REWORK\\n\\n`pii` regressed, caf\xE9.\\n\\nPass rate
      **\u2014** \xB7 Cost **`unknown`** \xB7 Cases **0** \xB7 Runs/case **0** \xB7
      \u0394 vs baseline **\u2014** \xB7 Cost \u0394 **unknown**\\n\\n`shop` \xB7
      baseline `main`.\\n\\n**Next:** Mend what the rules name, and run the job again.\\n\"}"
    headers:
      accept:
      - application/vnd.github+json
      accept-encoding:
      - gzip, deflate
      connection:
      - keep-alive
      content-length:
      - '342'
      content-type:
      - application/json
      host:
      - 127.0.0.1:18080
      user-agent:
      - multivon-report/0.2.0
      x-github-api-version:
      - '2022-11-28'
    method: PATCH
    uri: http://127.0.0.1:18080/api/v1/repos/acme/shop/issues/comments/2
  response:
    body:
      string: "{\"id\":2,\"html_url\":\"http://127.0.0.1:18080/acme/shop/pulls/1#issuecomment-2\",\"pull_request_url\":\"http://127.0.0.1:18080/acme/shop/pulls/1\",\"issue_url\":\"\",\"user\":{\"id\":1,\"login\":\"acme\",\"login_name\":\"\",\"source_id\":0,\"full_name\":\"\",\"email\":\"acme@noreply.localhost\",\"avatar_url\":\"http://127.0.0.1:18080/avatars/90cc86b006f7607b89d511f023a0f0b0\",\"html_url\":\"http://127.0.0.1:18080/acme\",\"language\":\"\",\"is_admin\":false,\"last_login\":\"0001-01-01T00:00:00Z\",\"created\":\"2027-01-04T14:56:51Z\",\"restricted\":false,\"active\":false,\"prohibit_login\":false,\"location\":\"\",\"website\":\"\",\"description\":\"\",\"visibility\":\"public\",\"followers_count\":0,\"following_count\":0,\"starred_repos_count\":0,\"username\":\"acme\"},\"original_author\":\"\",\"original_author_id\":0,\"body\":\"\\u003c!--
        multivon-report suite=abc run=100 --\\u003e\\n## multivon-report \u2014 \U0001F6D1
        NEEDS_REWORK\\n\\n`pii` regressed, caf\xE9.\\n\\nPass rate **\u2014** \xB7
        Cost **`unknown`** \xB7 Cases **0** \xB7 Runs/case **0** \xB7 \u0394 vs baseline
        **\u2014** \xB7 Cost \u0394 **unknown**\\n\\n`shop` \xB7 baseline `main`.\\n\\n**Next:**
        Mend what the rules name, and run the job again.\\n\",\"assets\":[],\"created_at\":\"2027-01-04T14:56:53Z\",\"updated_at\":\"2027-01-04T14:56:53Z\"}\n"
    headers:
      cache-control:
      - max-age=0, private, must-revalidate, no-transform
      content-length:
      - '1168'
      content-type:
      - application/json;charset=utf-8
      date:
      - Mon, 04 Jan 2027 14:56:53 GMT
      x-content-type-options:
      - nosniff
      x-frame-options:
      - SAMEORIGIN
    http_version: HTTP/1.1
    status:
      code: 200
      message: OK
version: 1
