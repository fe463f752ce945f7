// A channel with a disc in it. Make the mesh with: gmsh -2 channel.geo
coarse = 0.9;
fine = 0.4;

Point(1) = {0, 0, 0, coarse};
Point(2) = {30, 0, 0, coarse};
Point(3) = {30, 10, 0, coarse};
Point(4) = {0, 10, 0, coarse};
Line(1) = {1, 2};
Line(2) = {2, 3};
Line(3) = {3, 4};
Line(4) = {4, 1};

Point(5) = {10, 5, 0, fine};
Point(6) = {12.5, 5, 0, fine};
Point(7) = {7.5, 5, 0, fine};
Circle(5) = {6, 5, 7};
Circle(6) = {7, 5, 6};

Curve Loop(1) = {1, 2, 3, 4};
Curve Loop(2) = {5, 6};
Plane Surface(1) = {1, 2};

Physical Curve("inlet", 1) = {4};
Physical Curve("outlet", 2) = {2};
Physical Curve("walls", 3) = {1, 3};
Physical Curve("disc", 4) = {5, 6};
Physical Surface("fluid", 5) = {1};
