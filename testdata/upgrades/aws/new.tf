resource "aws_s3_object" "readme" {
  bucket  = "files"
  key     = "readme.txt"
  content = "hello"
}

resource "aws_lb_target_group" "web" {
  name     = "web"
  port     = 80
  protocol = "HTTP"
  vpc_id   = aws_vpc.main.id
}

resource "aws_lb_target_group_attachment" "web" {
  target_group_arn = aws_lb_target_group.web.arn
  target_id        = "i-0123456789abcdef0"
  port             = 80
}

resource "aws_vpc_security_group_ingress_rule" "https" {
  description       = "From the office"
  security_group_id = aws_security_group.web.id
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
  cidr_ipv4         = "10.1.0.0/16"
}

resource "aws_vpc_security_group_egress_rule" "out" {
  security_group_id = aws_security_group.web.id
  ip_protocol       = "-1"
  cidr_ipv4         = "10.2.0.0/16"
}

resource "aws_vpc_security_group_ingress_rule" "this" {
  for_each                     = { app = 8080, admin = 8081 }
  security_group_id            = aws_security_group.web.id
  ip_protocol                  = "tcp"
  from_port                    = each.value
  to_port                      = each.value
  referenced_security_group_id = aws_security_group.web.id
}
