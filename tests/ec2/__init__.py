"""A stand-in for EC2, Auto Scaling and EKS on loopback, which real boto3 clients can call.

with StandIn() as aws:
    aws.account.add_placement_group("web", "partition", partitions=3)
    aws.account.add_instance("i-01", "us-west-2a", group="web", partition=2)
    subprocess.run([...], env=os.environ | aws.environment)

To add a call, write a function in `operations.py` and list it in `OPERATIONS` there.
"""

from tests.ec2.account import REGION, Account
from tests.ec2.server import Call, StandIn

__all__ = ["REGION", "Account", "Call", "StandIn"]
