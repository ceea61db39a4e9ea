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
    uri: http://127.0.0.1:18080/api/v3/repos/acme/shop/issues/1/comments?per_page=100
  response:
    body:
      string: '[]'
    headers:
      content-length:
      - '2'
      content-type:
      - application/json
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
    method: POST
    uri: http://127.0.0.1:18080/api/v3/repos/acme/shop/issues/1/comments
  response:
    body:
      string: '{"message": "Server Error"}'
    headers:
      content-length:
      - '27'
      content-type:
      - application/json
    http_version: HTTP/1.1
    status:
      code: 502
      message: Bad Gateway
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
    uri: http://127.0.0.1:18080/api/v3/repos/acme/shop/issues/1/comments?per_page=100
  response:
    body:
      string: '[{"id": 9000000001, "node_id": "IC", "url": "http://127.0.0.1:18080",
        "issue_url": "http://127.0.0.1:18080", "html_url": "http://127.0.0.1:18080/acme/shop/pull/1#issuecomment-9000000001",
        "body": "<!-- multivon-report suite=abc run=100 -->\n## multivon-report \u2014
        \ud83d\uded1 NEEDS_REWORK\n\n`pii` regressed, caf\u00e9.\n\nPass rate **\u2014**
        \u00b7 Cost **`unknown`** \u00b7 Cases **0** \u00b7 Runs/case **0** \u00b7
        \u0394 vs baseline **\u2014** \u00b7 Cost \u0394 **unknown**\n\n`shop` \u00b7
        baseline `main`.\n\n**Next:** Mend what the rules name, and run the job again.\n",
        "user": {"avatar_url": "http://127.0.0.1:18080", "events_url": "http://127.0.0.1:18080",
        "followers_url": "http://127.0.0.1:18080", "following_url": "http://127.0.0.1:18080",
        "gists_url": "http://127.0.0.1:18080", "html_url": "http://127.0.0.1:18080",
        "organizations_url": "http://127.0.0.1:18080", "received_events_url": "http://127.0.0.1:18080",
        "repos_url": "http://127.0.0.1:18080", "starred_url": "http://127.0.0.1:18080",
        "subscriptions_url": "http://127.0.0.1:18080", "url": "http://127.0.0.1:18080",
        "login": "github-actions[bot]", "id": 1, "node_id": "U", "gravatar_id": "",
        "site_admin": false, "type": "Bot"}, "created_at": "2027-01-01T00:00:00Z",
        "updated_at": "2027-01-01T00:00:00Z", "author_association": "NONE", "performed_via_github_app":
        null}]'
    headers:
      content-length:
      - '1345'
      content-type:
      - application/json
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
    uri: http://127.0.0.1:18080/api/v3/user
  response:
    body:
      string: '{"message": "Resource not accessible by integration"}'
    headers:
      content-length:
      - '53'
      content-type:
      - application/json
    http_version: HTTP/1.1
    status:
      code: 403
      message: Forbidden
- request:
    body: '{"query":"{ viewer { login } }"}'
    headers:
      accept:
      - application/vnd.github+json
      accept-encoding:
      - gzip, deflate
      connection:
      - keep-alive
      content-length:
      - '32'
      content-type:
      - application/json
      host:
      - 127.0.0.1:18080
      user-agent:
      - multivon-report/0.2.0
      x-github-api-version:
      - '2022-11-28'
    method: POST
    uri: http://127.0.0.1:18080/api/graphql
  response:
    body:
      string: '{"data": {"viewer": {"login": "github-actions[bot]"}}}'
    headers:
      content-length:
      - '54'
      content-type:
      - application/json
    http_version: HTTP/1.1
    status:
      code: 200
      message: OK
version: 1
