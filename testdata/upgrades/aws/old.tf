resource "aws_s3_bucket_object" "readme" {
  bucket  = "files"
  key     = "readme.txt"
  content = "hello"
}

resource "aws_alb_target_group" "web" {
  name     = "web"
  port     = 80
  protocol = "HTTP"
  vpc_id   = aws_vpc.main.id
}

resource "aws_alb_target_group_attachment" "web" {
  target_group_arn = aws_alb_target_group.web.arn
  target_id        = "i-0123456789abcdef0"
  port             = 80
}

resource "aws_security_group_rule" "https" {
  type              = "ingress"
  description       = "From the office"
  security_group_id = aws_security_group.web.id
  protocol          = "tcp"
  from_port         = 443
  to_port           = 443
  cidr_blocks       = ["10.1.0.0/16"]
}

resource "aws_security_group_rule" "out" {
  type              = "egress"
  security_group_id = aws_security_group.web.id
  protocol          = "-1"
  from_port         = 0
  to_port           = 0
  cidr_blocks       = ["10.2.0.0/16"]
}

resource "aws_security_group_rule" "ports" {
  count             = 2
  type              = "ingress"
  security_group_id = aws_security_group.web.id
  protocol          = "tcp"
  from_port         = 8080 + count.index
  to_port           = 8080 + count.index
  self              = true
}
