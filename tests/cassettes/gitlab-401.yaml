interactions:
- request:
    body: null
    headers:
      Accept:
      - '*/*'
      Accept-Encoding:
      - gzip, deflate
      Connection:
      - keep-alive
      Content-type:
      - application/json
      User-Agent:
      - multivon-report/0.2.0
    method: GET
    uri: http://127.0.0.1:18080/api/v4/projects/5/merge_requests/1/notes?per_page=100
  response:
    body:
      string: '{"message": "401 Unauthorized"}'
    headers:
      Content-Length:
      - '31'
      Content-Type:
      - application/json
    status:
      code: 401
      message: Unauthorized
version: 1
