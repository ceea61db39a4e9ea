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
version: 1
